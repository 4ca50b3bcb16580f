// <voxgrad/kernels.hpp>: operands, workspaces, errors and switches.
#include <voxgrad/winograd.hpp>

#include "core/kernels/conv/layer.hpp"

namespace {

TEST(Kernels, WorkOnPlainVectorsAndNegativeStrides) {
  const auto geometry = vg::ConvGeometry::conv3d({1, 1, 1, 1, 4}, {1, 1, 1, 1, 2});
  const std::vector<float> x = {1, 2, 3, 4};
  const std::vector<float> weight = {10, 1};
  std::vector<float> y(3);
  kernels::conv_output(geometry, x.data(), weight.data(), {}, y.data());
  EXPECT_EQ(y, (std::vector<float>{12, 23, 34}));
  kernels::conv_output(geometry, {&x.back(), kernels::Strides{0, 0, 0, 0, -1}}, weight.data(), {}, y.data());
  EXPECT_EQ(y, (std::vector<float>{43, 32, 21}));

  float dbias = 100;
  kernels::bias_grad(geometry, y.data(), &dbias, {.accumulate = true, .scale = 2});
  EXPECT_EQ(dbias, 292);
}

TEST(Kernels, SumTheBiasGradientInEveryLayout) {
  for (const std::int64_t c : {1, 5, 32, 70}) {
    const auto geometry = vg::ConvGeometry::conv3d({2, 1, 7, 30, 31}, {c, 1, 1, 1, 1});
    const std::int64_t volume = std::int64_t{7} * 30 * 31;
    std::vector<float> dy(4 * c * volume);
    for (std::size_t i = 0; i < dy.size(); ++i) dy[i] = static_cast<float>(i % 13);  // so that every sum is exact
    for (const kernels::Strides& step : {kernels::Strides{c * volume, volume, 930, 31, 1},  // contiguous
                                         {c * volume, 1, 930 * c, 31 * c, c},               // channels-last
                                         {2 * c * volume, 2, 1860 * c, 62 * c, 2 * c},      // every other channel
                                         {2 * c * volume, 1, 1860 * c, 62 * c, 2 * c},      // the first half of them
                                         {2 * c * volume, 2 * volume, 1860, 62, 1},         // half of each row
                                         {0, 1, 0, 0, 0}}) {
      std::vector<float> wanted(c);
      for (std::int64_t i = 0; i < 2 * c * volume; ++i) {
        const std::int64_t channel = i / volume % c;
        wanted[channel] += dy[i / volume / c * step[0] + channel * step[1] + i / 930 % 7 * step[2] +
                              i / 31 % 30 * step[3] + i % 31 * step[4]];
      }
      std::vector<float> dbias(c);
      kernels::bias_grad(geometry, {dy.data(), step}, dbias.data());
      EXPECT_EQ(dbias, wanted) << c << " channels, " << step[4] << " apart";
    }
  }
}

TEST(Kernels, StayInsideAWorkspaceOfTheStatedSize) {
  const Operands operands(Layer{20, 70, {5, 6, 7}}.geometry());
  for (const Pass pass : all_passes) {
    for (const Algorithm algorithm : {Algorithm::Gemm, Algorithm::Direct, Algorithm::Winograd}) {
      kernels::Options options = {.algorithm = algorithm, .threads = 2};
      const vg::Tensor want = operands.in_float(pass, options);
      const std::size_t size = kernels::workspace_size(operands.geometry, pass, vg::DType::Float32, options);
      std::vector<std::byte> buffer(size + 4096, std::byte{0xFF});  // as floats, NaNs
      options.workspace = std::span(buffer).subspan(1, size);
      EXPECT_TRUE(is_identical(operands.in_float(pass, options), want));
      EXPECT_EQ(std::count(buffer.begin() + 1 + size, buffer.end(), std::byte{0xFF}), 4095);

      options.workspace = options.workspace.first(size - 1);
      EXPECT_TRUE(throws([&] { operands.in_float(pass, options); }, {"workspace", std::to_string(size)}));
    }
  }
}

TEST(Kernels, SayWhyAnAlgorithmCannotServe) {
  const Operands wide(Layer{2, 2, 8, 7}.geometry());
  EXPECT_TRUE(
      throws([&] { wide.in_float(Pass::Output, {.algorithm = Algorithm::Winograd}); }, {"winograd", "(7, 7, 7)"}));
  EXPECT_TRUE(throws([&] { wide.in_double(Pass::Output, Algorithm::Direct); }, {"direct", "float32", "float64"}));
  const Operands depthwise(Layer{2, 2, 8, 3, {.stride = 2, .groups = 2}}.geometry());
  EXPECT_TRUE(throws([&] { depthwise.in_float(Pass::Output, {.algorithm = Algorithm::Winograd}); }, {"depthwise"}));
}

TEST(Kernels, NeedLittleMemoryForHugeStridesAndDilations) {
  for (const Layer& layer : {Layer{1, 1, 1, 2, {.stride = 1048574, .padding = 524288}},
                             Layer{1, 1, 8, 3, {.stride = 2, .padding = 500, .dilation = 500}},
                             Layer{1, 1, 1, 1, {.stride = 1 << 20}, /*transposed=*/true}}) {
    const Operands operands(layer.geometry());
    for (const Pass pass : all_passes) {
      ASSERT_LT(kernels::workspace_size(operands.geometry, pass, vg::DType::Float32, {.threads = 1}), 32U << 20);
      EXPECT_TRUE(
          is_close(operands.in_float(pass, {}), operands.in_float(pass, {.algorithm = Algorithm::Reference}), 1e-5));
    }
  }
}

TEST(Kernels, RefuseWholeNumbersAndNullOperands) {
  const auto geometry = vg::ConvGeometry::conv3d({1, 1, 1, 1, 1}, {1, 1, 1, 1, 1});
  float single = 1;
  std::int32_t whole = 1;
  EXPECT_TRUE(throws([&] { kernels::conv_output(geometry, &whole, &single, {}, &single); }, {"conv_output", "int32"}));
  EXPECT_TRUE(throws([&] { kernels::conv_input_grad(geometry, {}, &single, &single); }, {"dy", "null"}));
}

TEST(Kernels, WinogradCanBeTurnedOff) {
  const vg::ConvGeometry geometry = Layer{32, 32, 16}.geometry();
  EXPECT_EQ(kernels::chosen_algorithm(geometry, Pass::Output, vg::DType::Float32), Algorithm::Winograd);
  EXPECT_EQ(kernels::chosen_algorithm(geometry, Pass::Output, vg::DType::Float64), Algorithm::Gemm);
  vg::set_winograd_enabled(false);
  EXPECT_EQ(kernels::chosen_algorithm(geometry, Pass::Output, vg::DType::Float32), Algorithm::Direct);
  vg::set_winograd_enabled(true);
}

TEST(Kernels, ANanReachesAllThatDependsOnItAndLittleMore) {
  Operands operands(Layer{4, 4, 16}.geometry());
  operands.x.select(4, 8).select(3, 8).select(2, 8).fill_(NAN);
  const auto count_nans = [&](Algorithm algorithm) {
    const vg::Tensor y = operands.in_float(Pass::Output, {.algorithm = algorithm}).select(1, 0);
    for (const float value : y.slice(1, 7, 10).slice(2, 7, 10).slice(3, 7, 10).to_vector<float>()) {
      EXPECT_TRUE(std::isnan(value));
    }
    return std::ranges::count_if(y.to_vector<float>(), [](float value) { return std::isnan(value); });
  };
  EXPECT_EQ(count_nans(Algorithm::Direct), 27);
  EXPECT_LE(count_nans(Algorithm::Winograd), 8 * 8 * 8);
}

}  // namespace
