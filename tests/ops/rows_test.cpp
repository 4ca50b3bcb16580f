// The kernels that run along rows, against their formulas in plain ops: softmax, layer_norm, windows, broadcasts
// and small matrix products.
#include <array>
#include <cmath>
#include <voxgrad/voxgrad.hpp>

#include "support/expect.hpp"
#include "support/machine.hpp"

namespace {

using vg::DType;
using vg::Tensor;
using Formula = std::function<Tensor(const std::vector<Tensor>& inputs)>;

// y, and then the gradient of each input.
std::vector<Tensor> results_in(DType dtype, const Formula& f, std::vector<Tensor> inputs) {
  for (Tensor& x : inputs) x = x.to(dtype).detach().set_requires_grad();
  vg::Tape tape;
  const Tensor y = f(inputs);
  vg::Generator generator(3);
  std::vector<Tensor> results = tape.grad(y, inputs, {.dy = vg::randn(y.shape(), DType::Float32, generator).to(dtype)});
  results.insert(results.begin(), y.detach());
  return results;
}

void expect_formula(const Formula& fast, const Formula& plain, const std::vector<Tensor>& inputs) {
  SCOPED_TRACE(vg::to_string(inputs[0].shape()));
  const std::vector<Tensor> wanted = results_in(DType::Float64, plain, inputs);
  for_each_simd_target([&] {
    for (const auto& [dtype, tolerance] : {std::pair(DType::Float64, 1e-12), std::pair(DType::Float32, 3e-6)}) {
      std::vector<Tensor> alone;
      with_threads(1, [&, own = dtype] { alone = results_in(own, fast, inputs); });
      const std::vector<Tensor> found = results_in(dtype, fast, inputs);
      for (std::size_t i = 0; i < found.size(); ++i) {
        EXPECT_LT(relative_error(found[i], wanted[i]), tolerance) << "result " << i;
        EXPECT_TRUE(is_identical(found[i], alone[i])) << "result " << i;
      }
    }
  });
}

TEST(Rows, SoftmaxIsItsFormula) {
  const Formula plain = [](const auto& x) { return vg::exp(x[0]) / vg::sum(vg::exp(x[0]), -1, /*keepdim=*/true); };
  for (const vg::Shape& shape : {vg::Shape{3, 31}, {700, 32}, {2, 50, 117}, {2, 40001}}) {
    const Tensor x = 3 * vg::randn(shape);
    expect_formula([](const auto& in) { return vg::softmax(in[0], -1); }, plain, {x});
    expect_formula([](const auto& in) { return vg::log_softmax(in[0], -1); },
                   [&](const auto& in) { return vg::log(plain(in)); }, {x});
  }
}

TEST(Rows, SoftmaxKeepsInfinitiesAndNaN) {
  const Tensor x = vg::zeros({3, 37});
  x.select(1, 36).copy_(vg::tensor({INFINITY, -INFINITY, NAN}));
  for_each_simd_target([&] {
    const Tensor y = vg::softmax(x, 1);
    EXPECT_TRUE(is_close(y.select(1, 0), vg::tensor({0.0F, 1.0F / 36, NAN})));
    EXPECT_TRUE(is_close(y.select(1, 36), vg::tensor({1.0F, 0.0F, NAN})));
  });
}

// A contiguous row is shuffled or gathered, depending on its width and the window. A channels-last one is neither.
TEST(Rows, WindowsAreTheSameInBothLayouts) {
  const std::vector<Formula> ops = {
      [](const auto& x) {
        return vg::max_pool3d(x[0], {1, 2, 3}, {.stride = 2, .padding = {0, 0, 1}});
      },
      [](const auto& x) {
        return vg::avg_pool3d(x[0], {1, 1, 3}, {.ceil_mode = true});
      },
      [](const auto& x) { return vg::interpolate(x[0], {.scale_factor = 2}); },
      [](const auto& x) {
        return vg::interpolate(x[0], {.size = {1, 3, 37}, .mode = vg::InterpolateMode::Trilinear});
      },
      [](const auto& x) {
        return vg::pad(x[0], {5, 3}, {.mode = vg::PadMode::Reflect});
      },
      [](const auto& x) {
        return vg::pad(x[0], {2, 6}, {.mode = vg::PadMode::Circular});
      }};
  for (const std::int64_t width : {7, 8, 11, 15, 16, 17, 32, 33, 70}) {
    for (const Formula& op : ops)
      expect_formula(op, [&](const auto& x) { return op({x[0].channels_last()}); }, {vg::randn({1, 2, 1, 2, width})});
  }
}

// Over a contiguous volume a channel's number stays the same for a long stretch, which need not fill whole vectors.
TEST(Rows, ABroadcastIsTheSameInBothLayouts) {
  const Formula op = [](const auto& x) { return x[0] * x[1] + x[2]; };
  const Formula plain = [&](const auto& x) { return op({x[0].channels_last(), x[1], x[2]}); };
  for (const std::int64_t width : {341, 1024, 1667})
    expect_formula(op, plain, {vg::randn({2, 3, 1, 3, width}), vg::randn({3, 1, 1, 1}), vg::randn({2, 1, 1, 3, 1})});
}

TEST(Rows, GradientsOfDifferentLayoutsAreAddedUp) {
  const Tensor planar = vg::randn({2, 9, 3, 5, 7});
  const Tensor last = vg::randn({2, 12, 3, 5, 7}).channels_last().slice(1, 2, 11);
  for (const auto& [a, b] : {std::pair(planar, last), std::pair(last, planar)}) {
    const Tensor x = vg::zeros(planar.shape()).set_requires_grad();
    vg::Tape tape;
    tape.backward(vg::sum(x * a) + vg::sum(x * b));
    EXPECT_TRUE(is_identical(x.grad(), a + b));
  }
}

TEST(Rows, LayerNormIsItsFormula) {
  const Formula fast = [](const auto& x) { return vg::layer_norm(x[0], x[1].shape(), x[1], x[2]); };
  const Formula plain = [](const auto& x) {
    const Tensor centred = x[0] - vg::mean(x[0], -1, /*keepdim=*/true);
    return centred / vg::sqrt(vg::mean(centred * centred, -1, /*keepdim=*/true) + 1e-5) * x[1] + x[2];
  };
  for (const Tensor& x : {vg::randn({5, 7}), vg::randn({900, 24}), vg::randn({3, 29, 11}).permute({2, 0, 1}),
                          vg::randn({4, 9, 33}).transpose(0, 1), vg::randn({3, 40001}) + 5}) {
    expect_formula(fast, plain, {x, vg::randn({x.size(-1)}), vg::randn({x.size(-1)})});
  }
}

// Each is a count of matrices, and then M, K and N.
TEST(Rows, SmallProductsAreTheirSums) {
  const auto sums = [](const Tensor& a, const Tensor& b) { return vg::sum(a.unsqueeze(-1) * b.unsqueeze(-3), -2); };
  for (const auto& [count, m, k, n] : {std::array<std::int64_t, 4>{1100, 3, 3, 3},
                                       {50, 5, 6, 7},
                                       {9, 4, 4, 1},
                                       {3, 1, 9, 16},
                                       {2, 49, 8, 33},
                                       {2, 15, 64, 64},
                                       {1, 1500, 24, 40},
                                       {2, 300, 37, 1}}) {
    const Tensor a = vg::randn({count, m, k});
    const Tensor b = vg::randn({count, k, n});
    expect_formula([](const auto& x) { return vg::matmul(x[0], x[1]); },
                   [&](const auto& x) { return sums(x[0], x[1]); }, {a, b});
    expect_formula([](const auto& x) { return vg::linear(x[0], x[1].transpose(0, 1), x[2]); },
                   [&](const auto& x) { return sums(x[0], x[1]) + x[2]; }, {a, b.select(0, 0), vg::randn({n})});
  }
}

}  // namespace
