// Times single ops with their gradients, and prints a line for each: milliseconds, a tab, and its name.
// single_ops.py has the same list for PyTorch.
//
//   single_ops [--avx2] (contiguous | channels_last)
#include <iostream>
#include <string>
#include <vector>
#include <voxgrad/voxgrad.hpp>

#include "fma_peak.hpp"
#include "timing.hpp"

namespace vg = voxgrad;

int main(int argc, char** argv) {
  std::vector<std::string> words(argv + 1, argv + argc);
  if (std::erase(words, "--avx2") > 0) hold_to_avx2();
  const bool is_channels_last = std::erase(words, "channels_last") > 0;
  const auto positive = [&](const vg::Shape& shape) {
    const vg::Tensor values = vg::rand(shape) + 0.5;
    return (is_channels_last && shape.size() == 5 ? values.channels_last() : values).set_requires_grad();
  };
  const vg::Tensor x = positive({2, 32, 32, 32, 32}), y = positive(x.shape()), w = positive({32});
  const vg::Tensor a = positive({512, 512}), b = positive({512, 512});
  const vg::Tensor labels = vg::randint(32, {2, 32, 32, 32});
  const vg::Tensor tokens = positive({32768, 32}), tiny = positive({32768, 3, 3}), windows = positive({27, 3, 343, 8});
  const vg::Tensor bias = positive({3, 343, 343}), grid = vg::rand({2, 32, 32, 32, 3}) * 2 - 1;
  const auto heads = [](const vg::Tensor& matrix) { return matrix.reshape({2, 8, 256, 64}); };

  const auto time = [&](const char* name, const std::function<vg::Tensor()>& op) {
    const vg::Tensor dy = vg::ones_like(op());
    const auto work = [&] {
      for (const vg::Tensor& leaf : {x, y, w, a, b, tokens, tiny, windows, bias}) leaf.zero_grad();
      vg::Tape tape;
      const vg::Tensor result = op();
      if (result.requires_grad()) tape.backward(result, dy);
    };
    std::cout << median_ms(work, 50) << '\t' << name << '\n';
  };
  time("add", [&] { return x + y; });
  time("multiply by a number", [&] { return x * 3; });
  time("divide", [&] { return x / y; });
  time("add a bias", [&] { return vg::add_bias(x, w); });
  time("maximum", [&] { return vg::maximum(x, y); });
  time("where", [&] { return vg::where(x > y, x, y); });
  time("exp", [&] { return vg::exp(x); });
  time("log", [&] { return vg::log(x); });
  time("sqrt", [&] { return vg::sqrt(x); });
  time("sin", [&] { return vg::sin(x); });
  time("round", [&] { return vg::round(x); });
  time("abs", [&] { return vg::abs(x); });
  time("relu", [&] { return vg::relu(x); });
  time("sigmoid", [&] { return vg::sigmoid(x); });
  time("tanh", [&] { return vg::tanh(x); });
  time("leaky_relu", [&] { return vg::leaky_relu(x); });
  time("elu", [&] { return vg::elu(x); });
  time("gelu", [&] { return vg::gelu(x); });
  time("silu", [&] { return vg::silu(x); });
  time("softplus", [&] { return vg::softplus(x); });
  time("dropout", [&] { return vg::dropout(x); });
  time("dropout3d", [&] { return vg::dropout3d(x); });
  time("pow", [&] { return vg::pow(x, 1.5); });
  time("clamp", [&] { return vg::clamp(x, 0.6, 1.2); });
  time("prelu", [&] { return vg::prelu(x, w); });
  time("softmax", [&] { return vg::softmax(x, 1); });
  time("log_softmax", [&] { return vg::log_softmax(x, 1); });
  time("sum", [&] { return vg::sum(x); });
  time("mean over voxels", [&] { return vg::mean(x, {2, 3, 4}); });
  time("sum over channels", [&] { return vg::sum(x, 1); });
  time("var", [&] { return vg::var(x, {2, 3, 4}); });
  time("norm", [&] { return vg::norm(x); });
  time("amax", [&] { return vg::amax(x, 1); });
  time("argmax", [&] { return vg::argmax(x, 1); });
  time("cumsum", [&] { return vg::cumsum(x, 2); });
  time("topk", [&] { return vg::topk(x, 3, 1).values; });
  time("gather", [&] { return vg::gather(x, 1, labels.unsqueeze(1)); });
  time("one_hot", [&] { return vg::one_hot(labels, 32); });
  time("instance_norm", [&] { return vg::instance_norm(x, w, w); });
  time("group_norm", [&] { return vg::group_norm(x, 8, w, w); });
  time("batch_norm", [&] { return vg::batch_norm(x, {}, {}, w, w, {.training = true}); });
  time("layer_norm", [&] { return vg::layer_norm(x, {32, 32, 32}); });
  time("max_pool3d", [&] { return vg::max_pool3d(x, 2); });
  time("avg_pool3d", [&] { return vg::avg_pool3d(x, 2); });
  time("adaptive_avg_pool3d", [&] { return vg::adaptive_avg_pool3d(x, 1); });
  time("nearest upsampling", [&] { return vg::interpolate(x, {.size = {48, 48, 48}}); });
  time("linear upsampling", [&] {
    return vg::interpolate(x, {.size = {48, 48, 48}, .mode = vg::InterpolateMode::Trilinear});
  });
  time("pad", [&] { return vg::pad(x, {1, 1, 1, 1, 1, 1}); });
  time("cat", [&] { return vg::cat({x, y}, 1); });
  time("stack", [&] { return vg::stack({x, y}); });
  time("flip", [&] { return vg::flip(x, 4); });
  time("roll", [&] { return vg::roll(x, 3, 3); });
  time("contiguous", [&] { return x.contiguous() * 1; });
  time("cross_entropy", [&] { return vg::cross_entropy(x, labels); });
  time("mse_loss", [&] { return vg::mse_loss(x, y); });
  time("l1_loss", [&] { return vg::l1_loss(x, y); });
  time("binary cross-entropy", [&] { return vg::binary_cross_entropy_with_logits(x, y.detach()); });
  time("matmul 512", [&] { return vg::matmul(a, b); });
  time("matmul 16 of 128", [&] { return vg::matmul(a.reshape({16, 128, 128}), b.reshape({16, 128, 128})); });
  time("linear, batch 8", [&] { return vg::linear(a.slice(0, 0, 8), b); });
  time("attention", [&] { return vg::scaled_dot_product_attention(heads(a), heads(b), heads(b)); });
  time("attention in windows", [&] { return vg::scaled_dot_product_attention(windows, windows, windows); });
  time("attention with a bias",
       [&] { return vg::scaled_dot_product_attention(windows, windows, windows, {.attn_mask = bias}); });
  time("matmul 32768 of 3", [&] { return vg::matmul(tiny, tiny); });
  time("matmul of depth 8", [&] { return vg::matmul(windows, windows.transpose(2, 3)); });
  time("matrix times vector", [&] { return vg::matmul(tokens, w); });
  time("linear of tokens", [&] { return vg::linear(tokens, a.slice(0, 0, 32).slice(1, 0, 32), w); });
  time("layer_norm of tokens", [&] { return vg::layer_norm(tokens, {32}, w, w); });
  time("softmax of rows", [&] { return vg::softmax(bias, -1); });
  time("index_select", [&] { return vg::index_select(tokens, 0, labels.reshape({-1})); });
  time("sort", [&] { return vg::sort(a).values; });
  time("reflecting pad", [&] { return vg::pad(x, {1, 1, 1, 1, 1, 1}, {.mode = vg::PadMode::Reflect}); });
  time("grid_sample", [&] { return vg::grid_sample(x.slice(1, 0, 2), grid); });
}
