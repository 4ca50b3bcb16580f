// Tensors, ops and the tape, through their own headers.
#include <sstream>
#include <voxgrad/activation.hpp>
#include <voxgrad/anomaly.hpp>
#include <voxgrad/arithmetic.hpp>
#include <voxgrad/compare.hpp>
#include <voxgrad/conv.hpp>
#include <voxgrad/dropout.hpp>
#include <voxgrad/gradcheck.hpp>
#include <voxgrad/interpolate.hpp>
#include <voxgrad/loss.hpp>
#include <voxgrad/math.hpp>
#include <voxgrad/matmul.hpp>
#include <voxgrad/memory.hpp>
#include <voxgrad/name_scope.hpp>
#include <voxgrad/normalization.hpp>
#include <voxgrad/parallel.hpp>
#include <voxgrad/planar.hpp>
#include <voxgrad/pooling.hpp>
#include <voxgrad/profiler.hpp>
#include <voxgrad/rearrange.hpp>
#include <voxgrad/reduce.hpp>
#include <voxgrad/tape.hpp>

#include "check.hpp"

// An op whose forward and backward are loops over raw buffers.
vg::Tensor square(const vg::Tensor& x) {
  vg::Tensor y = x.detach().contiguous().clone();
  auto* const values = y.data<double>();
  vg::parallel_for(y.numel(), [&](std::int64_t i) { values[i] *= values[i]; });
  return vg::record("square", {x}, y, {.saved = {x}, .attributes = {{"power", "2"}}}, [](vg::Backward& back) {
    vg::Tensor input = back.saved(0).contiguous();
    vg::Tensor dx = back.dy().contiguous().clone();
    for (std::int64_t i = 0; i < dx.numel(); ++i) dx.data<double>()[i] *= 2 * input.data<double>()[i];
    if (back.needs(0)) back.give(0, dx);
  });
}

void ops() {
  const vg::Tensor m = vg::tensor({1, 2, 3, 4}, {2, 2});
  check(m.transpose(0, 1).slice(0, 1, 2).squeeze(0).expand({1, 2}), {2, 4}, "views");
  check(vg::matmul(m, m) - vg::linear(m, m, vg::ones({2})), {1, -2, 3, -4}, "matrices");
  check(vg::where((m > 1) & ~(m == 4), vg::pow(m, 2), vg::clamp(-m, -2)), {-1, 4, 9, -2}, "masks");
  check(vg::stack({vg::sum(m), vg::mean(m), vg::var(m, {}, {.correction = 0}), vg::max(m)}), {10, 2.5, 1.25, 4},
        "reductions");
  check(vg::cat({vg::argmin(m, 0), vg::max(m, 1).indices, vg::arange(2)}), {0, 0, 1, 1, 0, 1}, "indices");
  check(vg::pad(vg::flip(vg::chunk(m, 2)[0], 1), {1, 0}, {.mode = vg::PadMode::Replicate}), {2, 2, 1}, "rearranging");
  check(vg::log(vg::softmax(m, 1)) - vg::log_softmax(vg::dropout(m, 0.5, false), -1), {0, 0, 0, 0}, "softmax");

  const vg::Tensor volume = m.reshape({1, 1, 1, 2, 2});
  check(vg::conv3d(volume, volume, vg::ones({1})), {31}, "conv3d");
  check(vg::sum(vg::conv_transpose3d(volume, volume, {}, {.stride = 2})), {100}, "conv_transpose3d");
  check(vg::max_pool3d(volume, {1, 2, 2}) + vg::avg_pool2d(volume.squeeze(0), 2), {6.5}, "pooling");
  check(vg::interpolate(volume, {.size = 1, .mode = vg::InterpolateMode::Trilinear}), {2.5}, "interpolate");
  check(vg::instance_norm(volume, {}, {}, {.eps = 2.75, .activation = vg::Activation::relu()}), {0, 0, 0.25, 0.75},
        "instance_norm");
  const vg::Tensor labels = vg::tensor(std::vector<std::int64_t>{0, 1});
  check(vg::cross_entropy(m * 0, labels, {.reduction = vg::Reduction::None}), {0.693147, 0.693147}, "cross_entropy");
  check(vg::dice_loss(m * 0, labels, {.smooth = 0, .include_background = true}) + vg::mse_loss(m, m + 2) +
            vg::l1_loss(m, -m),
        {9.5}, "losses");
}

void tape() {
  const vg::Tensor w = vg::tensor({1, 2}, vg::DType::Float64).set_requires_grad();
  check(static_cast<bool>(vg::gradcheck([](const auto& x) { return square(square(x[0])); }, {w})), "gradcheck");
  const auto remove = w.register_hook([](const vg::Tensor& gradient) { return gradient * 10; });
  const vg::Profiler profiler({.by_module = true});
  const vg::DetectAnomaly detect;
  const vg::NameScope scope("mine");
  vg::Tape tape;
  vg::Tensor y = square(w) + square(w);
  check(y.data<double>()[1] == 8, "reading a result through a pointer");
  tape.backward(vg::sum(vg::relu(y)));
  remove();
  check(w.grad(), {40, 80}, "backward");
  check(tape.entries().size() == 5 && tape.entries()[0].scope == "mine" && tape.values()[0].is_leaf, "entries");
  check(!profiler.rows().empty() && vg::memory_stats().peak > 0, "profiler");
  std::ostringstream text;
  text << w << tape << tape.to_dot() << profiler;
  check(text.str().find("power=2") != std::string::npos, "printing");
}

int main() {
  ops();
  tape();
}
