// The parts that work on voxels in memory: phantoms, augmentation, normalisation and the sliding window.
#include <cmath>
#include <voxgrad/activation.hpp>
#include <voxgrad/arithmetic.hpp>
#include <voxgrad/compare.hpp>
#include <voxgrad/interpolate.hpp>
#include <voxgrad/phantoms.hpp>
#include <voxgrad/rearrange.hpp>
#include <voxgrad/reduce.hpp>

#include "plan/normalization.hpp"
#include "predict/class_map.hpp"
#include "support/expect.hpp"
#include "support/machine.hpp"
#include "train/step/augmentation.hpp"

using namespace vg::segment;
using vg::DType;
using vg::Int3;
using vg::Tensor;

namespace {

TEST(Phantoms, AtLeastATenthIsForegroundAtAnySize) {
  vg::Generator generator(1);
  for (const Int3 size : {Int3(1), Int3(2), Int3(1, 1, 9), Int3(8), Int3(1, 40, 40), Int3(32), Int3(20, 70, 33)}) {
    const Tensor labels = vg::make_phantoms(3, size, generator).labels;
    for (int n = 0; n < 3; ++n) {
      std::int64_t foreground = 0;
      for (const std::int32_t label : labels.select(0, n).to_vector<std::int32_t>()) foreground += label != 0 ? 1 : 0;
      EXPECT_GE(10 * foreground, size.product()) << vg::to_string(size);
    }
  }
  EXPECT_TRUE(throws([] { vg::make_phantoms(1, {4, 0, 4}); }, {"make_phantoms", "(4, 0, 4)"}));
}

TEST(Phantoms, BallsAndTubesAreEquallyBright) {
  vg::Generator generator(2);
  const auto [images, labels] = vg::make_phantoms(2, 32, generator);
  EXPECT_EQ(images.shape(), (vg::Shape{2, 1, 32, 32, 32}));
  std::array<double, 3> sums = {};
  std::array<double, 3> counts = {};
  for (std::int64_t i = 0; i < labels.numel(); ++i) {
    sums.at(labels.data<std::int32_t>()[i]) += images.data<float>()[i];
    ++counts.at(labels.data<std::int32_t>()[i]);
  }
  EXPECT_NEAR(sums[0] / counts[0], 0, 0.02);
  EXPECT_NEAR(sums[1] / counts[1], 1, 0.02);
  EXPECT_NEAR(sums[2] / counts[2], 1, 0.02);
}

TEST(Phantoms, OnlyHollowBallsHaveACavity) {
  vg::Generator generator(3);
  const auto [images, labels] = vg::make_hollow_phantoms(12, 24, generator);
  EXPECT_EQ(images.shape(), (vg::Shape{12, 1, 24, 24, 24}));
  for (int n = 0; n < 12; ++n) {
    // The background voxels that have the same class 4 voxels away on all six sides.
    const Tensor volume = labels.select(0, n);
    const auto enclosed_by = [&](int label) {
      const auto shifted = [&](Int3 by) {
        return volume.slice(0, by.d, by.d + 16).slice(1, by.h, by.h + 16).slice(2, by.w, by.w + 16);
      };
      Tensor enclosed = shifted(4) == 0;
      for (const Int3 by : {Int3(0, 4, 4), Int3(8, 4, 4), Int3(4, 0, 4), Int3(4, 8, 4), Int3(4, 4, 0), Int3(4, 4, 8)}) {
        enclosed = enclosed * (shifted(by) == label);
      }
      return vg::sum(enclosed).item();
    };
    EXPECT_GT(vg::sum(volume == 1).item(), 400);
    EXPECT_EQ(enclosed_by(1), 0);
    EXPECT_GT(enclosed_by(2), 0);
  }
  EXPECT_NEAR(vg::mean(images.squeeze(1) - (labels != 0).to(DType::Float32)).item(), 0, 0.005);
  EXPECT_EQ(vg::make_hollow_phantoms(2, {1, 3, 2}).labels.shape(), (vg::Shape{2, 1, 3, 2}));
  EXPECT_TRUE(throws([] { vg::make_hollow_phantoms(-1, 8); }, {"make_hollow_phantoms", "-1"}));
}

TEST(Augmentation, MirrorsOnlyIfAskedAndLeavesThickSlicesFlat) {
  Plan plan = {.spacing = {5, 1, 1}, .patch_size = {16, 64, 64}};
  vg::Generator generator(4);
  int turned = 0;
  int mirrored = 0;
  for (int i = 0; i < 200; ++i) {
    plan.augmentation.mirror = false;
    const Matrix matrix = draw_deformation(plan, 0, generator);
    EXPECT_EQ(matrix[0], (std::array<double, 3>{1, 0, 0}));
    EXPECT_GT(std::min(matrix[1][1], matrix[2][2]), 0.7);
    turned += matrix[1][2] != 0 ? 1 : 0;
    EXPECT_EQ(draw_deformation(plan, 1, generator)[1], (std::array<double, 3>{0, 1, 0}));
    plan.augmentation.mirror = true;
    mirrored += draw_deformation(plan, 0, generator)[2][2] < 0 ? 1 : 0;
  }
  EXPECT_NEAR(turned, 120, 30);
  EXPECT_NEAR(mirrored, 100, 30);
}

TEST(Augmentation, CanSpinAPatchToTheEndAndOffsetItsStructuresAlone) {
  const Plan plan = {
      .channels = {{}},
      .spacing = {1, 1, 1},
      .patch_size = 16,
      .augmentation = {
          .rotation = 0, .scale = 0, .intensity = 0, .final_share = 1, .spin = 180, .structure_offset = 2}};
  vg::Generator generator(4);
  int upside_down = 0;
  int offset = 0;
  for (int i = 0; i < 200; ++i) {
    const Matrix matrix = draw_deformation(plan, 1, generator);
    EXPECT_EQ(matrix[0], (std::array<double, 3>{1, 0, 0}));
    EXPECT_NEAR(matrix[1][1] * matrix[2][2] - matrix[1][2] * matrix[2][1], 1, 1e-9);  // never a mirror image
    upside_down += matrix[1][1] < 0 ? 1 : 0;
    const vg::Sample patch = {vg::zeros({1, 1, 1, 3}), vg::tensor({0, -1, 1}, {1, 1, 3}).to(DType::Int32)};
    const std::vector<float> values = random_intensities(plan)(patch, generator).image.to_vector<float>();
    EXPECT_TRUE(values[0] == 0 && values[1] == 0 && std::abs(values[2]) <= 2);
    offset += values[2] != 0 ? 1 : 0;
  }
  EXPECT_NEAR(upside_down, 100, 30);
  EXPECT_NEAR(offset, 60, 25);
}

TEST(Normalization, OutliersNeitherSpoilTheRestNorVanish) {
  vg::Generator generator(5);
  Tensor clean = vg::randn({1, 10, 20, 20}, DType::Float32, generator);
  Tensor spiked = clean.clone();
  spiked.data<float>()[0] = 1e9;
  spiked.data<float>()[1] = 20;
  normalize(clean, {PlanChannel()});
  normalize(spiked, {PlanChannel()});
  EXPECT_TRUE(is_close(spiked.slice(1, 1, 10), clean.slice(1, 1, 10), 0.01));
  EXPECT_GT(spiked.at({0, 0, 0, 1}), 5);
  EXPECT_LT(spiked.at({0, 0, 0, 0}), 30);

  Tensor two = vg::tensor({-1000, 50, 3000, 7, 7, 7}, {2, 1, 1, 3});
  normalize(two, {{.normalization = Normalization::Window, .window = {-50, 150}}, PlanChannel()});
  EXPECT_TRUE(is_close(two.reshape({-1}), vg::tensor({0, 2, 4, 0, 0, 0})));
}

TEST(Normalization, TheLogarithmMakesEqualRatiosEqualSteps) {
  Tensor values = vg::full({1, 10, 10, 10}, 100);
  values.slice(1, 0, 5).fill_(0);
  for (int i = 0; i < 3; ++i) values.data<float>()[i] = 100 << i;
  normalize(values, {{.normalization = Normalization::PerCaseLog}});
  const float* first = values.data<float>();
  EXPECT_NEAR((first[2] - first[1]) / (first[1] - first[0]), 1, 0.02);
}

TEST(Normalization, TheUsualRangeIsTwoPercentiles) {
  std::vector<float> values(1100);
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = i * 7 % values.size();
  const Range usual = usual_range(values);
  EXPECT_NEAR(usual.low, 0.005 * 1099, 1e-9);
  EXPECT_NEAR(usual.high, 0.995 * 1099, 1e-9);
  EXPECT_EQ(usual_range(std::span(values).first(1)).high, values[0]);
}

TEST(SlidingWindow, CoversEveryVoxelOfAnySize) {
  // A network that takes its input for the logits: each voxel's class is its brightest channel.
  const PatchNetwork echo = [](const Tensor& patch) { return vg::softmax(patch, 1); };
  vg::Generator generator(6);
  for (const Int3 size : {Int3(1), Int3(3, 5, 2), Int3(9, 17, 8)}) {
    for (const Int3 patch : {Int3(8), Int3(1, 4, 4), Int3(4, 1, 6)}) {
      const Tensor image = vg::randn({3, size.d, size.h, size.w}, DType::Float32, generator);
      const Tensor classes =
          predict_classes(image, {.grid = size, .patch = patch, .overlap = 0.5, .classes = 3}, echo).classes;
      EXPECT_TRUE(is_identical(classes.to(DType::Int32), vg::argmax(image, 0)));
    }
  }
  EXPECT_EQ(window_starts(10, 4, 0.5), (std::vector<std::int64_t>{0, 2, 4, 6}));
}

TEST(SlidingWindow, TrustsAWindowMostAtItsCentre) {
  // The first window says class 0 and the second class 1. They share voxels 4 to 7.
  int calls = 0;
  const PatchNetwork network = [&](const Tensor&) {
    Tensor logits = vg::zeros({1, 2, 1, 1, 8});
    logits.select(1, calls++).fill_(5);
    return vg::softmax(logits, 1);
  };
  const Tensor classes = predict_classes(vg::zeros({1, 1, 1, 12}), {{1, 1, 12}, {1, 1, 8}, 0.5, 2}, network).classes;
  EXPECT_EQ(classes.to_vector<int>(), (std::vector{0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 1}));
}

TEST(SlidingWindow, BlocksAndThreadsChangeNoVoxel) {
  // Each window answers in its own way, so the result shows which windows were blended.
  int calls = 0;
  const PatchNetwork network = [&](const Tensor& patch) {
    ++calls;
    return vg::softmax(vg::flip(patch, {2, 4}), 1);
  };
  vg::Generator generator(7);
  const Tensor image = vg::randn({4, 11, 30, 19}, DType::Float32, generator);
  SlidingWindow windows = {.grid = {22, 13, 19}, .patch = {8, 4, 8}, .overlap = 0.25, .classes = 4};
  const ClassMap at_once = predict_classes(image, windows, network, /*with_probabilities=*/true);
  EXPECT_EQ(calls, windows.count());
  windows.bytes = 8000;
  with_threads(3, [&] {
    EXPECT_TRUE(is_identical(predict_classes(image, windows, network).classes, at_once.classes));
    EXPECT_TRUE(is_identical(predict_classes(image, windows, network, true).probabilities, at_once.probabilities));
  });
  EXPECT_GT(calls, 3 * windows.count());
}

// The classes range from all alike to one that takes all.
TEST(SlidingWindow, ChoosesFromInterpolatedProbabilitiesOnEveryTarget) {
  const auto check = [](std::int64_t classes, Int3 size, double sharpness) {
    Tensor votes = vg::softmax(sharpness * vg::randn({1, classes, 4, 5, 6}), 1);
    const SlidingWindow windows = {.grid = {4, 5, 6}, .patch = {4, 5, 6}, .classes = classes};
    const Tensor image = vg::zeros({1, size.d, size.h, size.w});
    const PatchNetwork network = [&](const Tensor&) { return votes; };
    const ClassMap map = predict_classes(image, windows, network, /*with_probabilities=*/true);
    const Tensor plain =
        vg::interpolate(votes, {.size = {size.d, size.h, size.w}, .mode = vg::InterpolateMode::Trilinear});
    EXPECT_TRUE(is_close(map.probabilities, plain.squeeze(0)));
    const Tensor winners = vg::argmax(map.probabilities, 0);
    EXPECT_TRUE(is_identical(map.classes.to(DType::Int32), winners));
    EXPECT_TRUE(is_identical(predict_classes(image, windows, network).classes, map.classes));
    for (int c = 1; c < classes; ++c) {
      const Tensor p = map.probabilities.select(0, c).to(DType::Float64);
      const Tensor outside = vg::where((winners != c) & (p >= 0.05), p, 0);
      EXPECT_EQ(map.tallies[c].voxels, vg::sum(winners == c).item());
      EXPECT_NEAR(map.tallies[c].inside, vg::sum(vg::where(winners == c, p, 0)).item(), 1e-9);
      EXPECT_NEAR(map.tallies[c].outside, vg::sum(outside).item(), 1e-4);
      EXPECT_EQ(map.tallies[c].peak, vg::max(outside).item());
    }
  };
  vg::manual_seed(2);
  for_each_simd_target([&] {
    for (const std::int64_t classes : {2, 16, 70}) {
      for (const double sharpness : {0.1, 3.0, 30.0}) {
        for (const Int3 size : {Int3(4, 5, 6), Int3(9, 7, 13), Int3(3, 5, 2)}) check(classes, size, sharpness);
      }
    }
  });
}

}  // namespace
