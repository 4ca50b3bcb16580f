// The forms of Winograd's algorithm that transform only D and H: for thin layers, and for depthwise ones.
#include <sstream>
#include <voxgrad/arithmetic.hpp>
#include <voxgrad/conv.hpp>
#include <voxgrad/profiler.hpp>

#include "core/kernels/conv/forced.hpp"
#include "kernels/conv/thin/thin.hpp"
#include "kernels/conv/winograd/schemes.hpp"

namespace {

/// Runs the passes as a thin layer's, whether or not that would be chosen, with the volumes in both layouts.
void expect_thin_agrees(const Layer& layer, const std::optional<kernels::SchemeChoice>& forced = {},
                        const std::vector<Pass>& passes = {all_passes.begin(), all_passes.end()}) {
  const Operands channels_last(layer.geometry());
  Operands planar = channels_last;
  planar.x = planar.x.contiguous();
  planar.dy = planar.dy.contiguous();
  const auto run = [&](const Operands& operands, Pass pass, int threads) {
    const auto plan = [&](const kernels::Problem<float>& problem) { return kernels::plan_thin(problem, forced); };
    return run_planned(plan, kernels::thin, operands, pass, threads);
  };
  for (const Pass pass : passes) {
    SCOPED_TRACE(describe(planar.geometry) + ", pass " + std::to_string(static_cast<int>(pass)));
    const vg::Tensor want = planar.in_double(pass, Algorithm::Gemm);
    for_each_conv_target([&] {
      const vg::Tensor got = run(planar, pass, 1);
      EXPECT_LT(relative_error(got, want), 3e-6);
      EXPECT_TRUE(is_identical(run(channels_last, pass, 3), got));
    });
  }
}

TEST(ThinLayers, AgreeForEachNumberOfChannels) {
  for (const std::int64_t channels : {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 33}) {
    expect_thin_agrees({.inputs = channels, .outputs = 3, .size = {3, 5, 17}});
    expect_thin_agrees({.inputs = 2, .outputs = channels, .size = {5, 3, 32}});
  }
}

TEST(ThinLayers, AgreeOnBothSidesOfEachEdge) {
  for (const std::int64_t width : {16, 23, 24, 25, 47, 48, 64, 127, 128, 129, 300}) {
    expect_thin_agrees({.inputs = 3, .outputs = 2, .size = {2, 5, width}, .batch = 2});
  }
  expect_thin_agrees({.inputs = 5, .outputs = 4, .size = {14, 61, 32}});  // many tile blocks, some of them inside
  expect_thin_agrees({3, 4, {1, 22, 40}, {1, 3, 3}, {.padding = {0, 1, 1}}});
}

TEST(ThinLayers, AgreeOnEveryKernelStrideAndPaddingAlongW) {
  for (const std::int64_t width : {40, 275}) {
    for (const std::int64_t kernel : {1, 2, 3, 4, 7}) {
      for (const auto& [stride, dilation] : {std::pair{1, 1}, {1, 3}, {2, 1}, {2, 2}}) {
        if (stride > kernel) continue;
        for (const auto& [front, back] : {std::pair{0, 0}, {1, 2}, {35, 21}}) {
          const vg::Padding padding = vg::Padding::sides({0, 1, front}, {0, 1, back});
          expect_thin_agrees({2,
                              3,
                              {1, 3, width},
                              {1, 3, kernel},
                              {.stride = {1, 1, stride}, .padding = padding, .dilation = {1, 1, dilation}}});
        }
      }
    }
  }
  expect_thin_agrees({5, 5, {9, 19, 40}, 3, {.padding = {2, 8, 16}, .dilation = {2, 8, 16}}});
}

TEST(ThinLayers, AgreeOnEveryScheme) {
  for (int index = 0; index < std::ssize(kernels::schemes); ++index) {
    for (int axis = 0; axis < 2; ++axis) {
      kernels::SchemeChoice forced = {};
      forced[axis] = index;
      expect_thin_agrees(layer_for(kernels::schemes[index].axis, axis, {2, 3, 16}), forced,
                         passes_for(kernels::schemes[index].axis));
    }
  }
}

TEST(ThinLayers, AreChosenForFewChannelsAndAddToWhatIsThere) {
  const Operands operands(Layer{3, 4, {8, 8, 32}, 4, {.stride = 2, .padding = 1}, /*transposed=*/true}.geometry());
  for (const Pass pass : all_passes) {
    const vg::Tensor got =
        operands.run<float>(pass, operands.blank(pass).fill_(2), {.accumulate = true, .scale = -0.5});
    EXPECT_LT(relative_error(got, 2 - 0.5 * operands.in_double(pass, Algorithm::Gemm)), 3e-6);
  }
  const vg::Profiler profiler;
  EXPECT_TRUE(vg::conv3d(vg::randn({1, 4, 8, 8, 32}), vg::randn({4, 4, 3, 3, 3}), {}, {.padding = 1}).is_contiguous());
  EXPECT_NE((std::ostringstream() << profiler).str().find("(thin)"), std::string::npos);
}

TEST(DepthwiseLayers, AgreeThroughWinograd) {
  for (const Layer& layer :
       {Layer{19, 19, {6, 9, 11}, 5, {.padding = 2, .groups = 19}, false, 2},
        Layer{4, 4, {5, 3, 9}, {3, 1, 3}, {.padding = {1, 0, 1}, .groups = 4}},
        Layer{32, 32, {7, 29, 53}, 5, {.padding = {2, 0, 3}, .groups = 32}},
        Layer{5, 5, {12, 6, 14}, {5, 5, 7}, {.padding = {4, 2, 6}, .dilation = {2, 1, 2}, .groups = 5}},
        Layer{8, 8, {6, 6, 5}, 5, {.padding = 2, .groups = 8, .flip = true}, /*transposed=*/true}}) {
    const Operands operands(layer.geometry());
    for (const Pass pass : all_passes) {
      SCOPED_TRACE(describe(operands.geometry) + ", pass " + std::to_string(static_cast<int>(pass)));
      const vg::Tensor want = operands.in_double(pass, Algorithm::Reference);
      for_each_conv_target([&] {
        const vg::Tensor got = operands.in_float(pass, {.algorithm = Algorithm::Winograd, .threads = 1});
        EXPECT_LT(relative_error(got, want), 3e-6);
        EXPECT_TRUE(is_identical(operands.in_float(pass, {.algorithm = Algorithm::Winograd, .threads = 3}), got));
      });
    }
  }
}

}  // namespace
