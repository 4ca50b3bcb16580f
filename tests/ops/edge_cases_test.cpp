// Whole numbers, empty tensors and special values, in the ops for indexing, warping and attention.
#include <cmath>
#include <voxgrad/voxgrad.hpp>

#include "support/expect.hpp"
#include "support/machine.hpp"

namespace {

using vg::DType;
using vg::tensor;
using vg::Tensor;

Tensor ints(std::initializer_list<double> values) { return tensor(values, DType::Int32); }

TEST(WholeNumbers, KeepTheirDtypeAndEveryDigit) {
  const Tensor x = ints({-2000000001, 3, 2000000001, -4});
  EXPECT_TRUE(is_identical(vg::abs(x), ints({2000000001, 3, 2000000001, 4})));
  EXPECT_TRUE(is_identical(vg::clamp(x, 0), ints({0, 3, 2000000001, 0})));
  EXPECT_TRUE(is_identical(vg::clamp(x, -1, 2.5), tensor({-1, 2.5, 2.5, -1})));
  EXPECT_TRUE(is_identical(vg::round(vg::floor(x)), x));
  EXPECT_TRUE(is_identical(vg::cumsum(x, 0), ints({-2000000001, -1999999998, 3, -1})));
  EXPECT_TRUE(is_identical(vg::topk(x, 2).values, ints({2000000001, 3})));
  EXPECT_TRUE(is_identical(vg::scatter_add(x, 0, ints({2, 2}), ints({1, 1})), ints({-2000000001, 3, 2000000003, -4})));
  EXPECT_TRUE(is_identical(vg::flatten(vg::max_pool2d(x.reshape({1, 1, 1, 4}), {1, 2})), ints({3, 2000000001})));
  EXPECT_TRUE(is_identical(vg::flatten(vg::max_pool3d(x.reshape({1, 1, 1, 1, 4}) > 3, {1, 1, 2})), ints({0, 1}) > 0));
  const Tensor moved =
      vg::grid_sample(x.reshape({1, 1, 1, 4}), tensor({0.25, 0}, {1, 1, 1, 2}), {.mode = vg::GridSampleMode::Nearest});
  EXPECT_TRUE(is_identical(vg::flatten(moved), ints({2000000001})));
  EXPECT_TRUE(throws([&] { vg::cumsum(vg::abs(x), 0); }, {"cumsum", "int32"}));
  EXPECT_TRUE(throws([&] { vg::avg_pool2d(x.reshape({1, 1, 1, 4}), 1); }, {"avg_pool", "int32"}));
}

TEST(Elementwise, RoundsHalvesToEvenAndTakesLargeAngles) {
  for_each_simd_target([] {
    EXPECT_TRUE(is_close(vg::round(tensor({0.5, 1.5, -2.5, 1e30, NAN})), tensor({0, 2, -2, 1e30, NAN})));
    EXPECT_TRUE(is_close(vg::floor(tensor({-0.5, 2, -1e30, INFINITY})), tensor({-1, 2, -1e30, INFINITY})));
    EXPECT_TRUE(is_close(vg::sin(tensor({1e6, 1, INFINITY})), tensor({std::sin(1e6), std::sin(1), NAN})));
  });
  EXPECT_TRUE(is_identical(vg::isnan(tensor({NAN, INFINITY, 0})), ints({1, 0, 0}) > 0));
}

TEST(Creation, LinspaceAndRandnLike) {
  EXPECT_TRUE(is_identical(vg::linspace(-1, 1, 5), tensor({-1, -0.5, 0, 0.5, 1})));
  EXPECT_TRUE(is_identical(vg::linspace(3, 9, 1), tensor({3})));
  vg::Generator a(1);
  vg::Generator b(1);
  EXPECT_TRUE(is_identical(vg::randn_like(vg::zeros({2, 3}, DType::Float64), a), vg::randn({2, 3}, DType::Float64, b)));
}

TEST(Norm, HasAZeroGradientAtZero) {
  const Tensor x = vg::zeros({3}).set_requires_grad();
  vg::Tape tape;
  tape.backward(vg::norm(x) + vg::norm(x, 0.5) + vg::std(x));
  EXPECT_TRUE(is_identical(x.grad(), vg::zeros({3})));
  EXPECT_EQ(vg::norm(tensor({0, 2, -1}), 0).item(), 2);
}

TEST(Indexing, OrdersTiesAndNaNAndRefusesStrayIndices) {
  const Tensor x = tensor({1, NAN, 3, 1});
  EXPECT_TRUE(is_identical(vg::topk(x, 4).indices, ints({1, 2, 0, 3})));
  EXPECT_TRUE(is_identical(vg::topk(x, 4, 0, false).indices, ints({0, 3, 2, 1})));
  EXPECT_EQ(vg::index_select(x, 0, ints({})).numel() + vg::topk(x, 0).values.numel() + vg::roll(tensor({}), 1).numel(),
            0);
  EXPECT_TRUE(throws([&] { vg::topk(x, 5); }, {"topk", "5"}));
  EXPECT_TRUE(throws([&] { vg::gather(x, 0, ints({4})); }, {"gather", "index 4", "(4)"}));
  EXPECT_TRUE(throws([&] { vg::gather(tensor({}), 0, ints({0})); }, {"gather", "index 0"}));
  EXPECT_TRUE(throws([&] { vg::index_select(x, 0, ints({-1})); }, {"index_select", "-1"}));
  EXPECT_TRUE(throws([&] { vg::gather(x, 0, x); }, {"gather", "float32"}));
  EXPECT_TRUE(throws([&] { vg::scatter_add(x, 0, ints({0, 1}), tensor({1})); }, {"scatter_add", "source (1)", "(2)"}));
  EXPECT_TRUE(throws([&] { vg::pad(x, {5, 0}, {.mode = vg::PadMode::Circular}); }, {"pad", "too short"}));
}

TEST(GridSample, TheIdentityGridChangesNothing) {
  const Tensor x = vg::randn({1, 2, 3, 1, 150});
  const Tensor identity = tensor({1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0}, {1, 3, 4});
  for (const bool aligned : {false, true}) {
    EXPECT_TRUE(is_close(vg::grid_sample(x, vg::affine_grid(identity, x.shape(), aligned), {.align_corners = aligned}),
                         x, 1e-4));
  }
  EXPECT_TRUE(throws([&] { vg::grid_sample(x, vg::zeros({1, 3, 2, 2, 2})); }, {"grid_sample", "(1, 3, 2, 2, 2)"}));
  EXPECT_TRUE(throws([&] { vg::affine_grid(identity, {2, 1, 4, 4, 4}); }, {"affine_grid", "(1, 3, 4)"}));
}

TEST(GridSample, WildPositionsReadNothingOutside) {
  for_each_simd_target([] {
    const Tensor x = tensor({INFINITY, 2}, {1, 1, 1, 2}).set_requires_grad();
    const Tensor grid = tensor({1e30, 0, INFINITY, 0, NAN, 0}, {1, 1, 3, 2});
    EXPECT_TRUE(is_close(vg::flatten(vg::grid_sample(x, grid)), tensor({0, 0, NAN})));
    EXPECT_TRUE(is_close(vg::flatten(vg::grid_sample(x, grid, {.padding_mode = vg::GridPaddingMode::Border})),
                         tensor({2, 2, NAN})));
    vg::Tape tape;
    tape.backward(vg::sum(vg::grid_sample(x, grid.slice(2, 0, 2))));
    EXPECT_TRUE(is_identical(x.grad(), vg::zeros_like(x)));
  });
}

// Results of 16 MB and more are written past the caches. Rows of 7 floats start anywhere in a cache line.
TEST(LargeResults, AreWrittenWhole) {
  const Tensor a = vg::randn({620'001, 3});
  const Tensor b = vg::randn({620'001, 4});
  const Tensor joined = vg::cat({a, b}, 1);
  EXPECT_EQ(vg::sum(joined.slice(1, 0, 3) != a).item(), 0);
  EXPECT_EQ(vg::sum((joined * 2).slice(1, 3, 7) != b * 2).item(), 0);
}

}  // namespace
