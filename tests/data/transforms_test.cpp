// Transforms against the values that MONAI gave (see tests/expected/transforms.py), by hand, and by their properties.
#include <cmath>
#include <map>
#include <voxgrad/voxgrad.hpp>

#include "support/expect.hpp"
#include "support/machine.hpp"
#include "voxels/affine.hpp"
#include "voxels/axis_order.hpp"
#include "voxels/resize.hpp"

using namespace vg::data;
using vg::DType;
using vg::Int3;
using vg::Sample;
using vg::Tensor;

namespace {

const vg::StateDict& monai() {
  static const auto expected = vg::load_safetensors(VOXGRAD_SOURCE_DIR "/tests/expected/transforms.safetensors");
  return expected;
}

/// MONAI's affines take (d, h, w), and a geometry's take (x, y, z).
vg::Affine affine_of(const Tensor& matrix) {
  vg::Affine affine = {};
  for (int i = 0; i < 16; ++i) affine[i / 4][i % 4] = matrix.at({i / 4, i % 4});
  return reverse_inputs(affine);
}

Sample monai_input(const std::string& place) {
  return {monai().at("image"), monai().at("labels").to(DType::Int32),
          vg::VolumeGeometry::from_affine(affine_of(monai().at(place + ".affine")))};
}

TEST(Transforms, GiveMonaisValuesOnObliqueAndShearedVolumes) {
  const std::map<std::string, vg::Transform> cases = {
      {"Orientation", vg::Orientation("PIR")},
      {"Spacing", vg::Spacing({1.7, 1.3, 0.9})},
      {"SpacingZeros", vg::Spacing({-1, 0.7, 1.3}, {.padding_mode = vg::GridSamplePadMode::Zeros})},
      {"Flip", vg::Flip({0, 2})},
      {"SpatialCrop", vg::SpatialCrop({1, 0, 2}, {4, 20, 5})},
      {"CenterSpatialCrop", vg::CenterSpatialCrop({2, 9, 3})},
      {"CropForeground", vg::CropForeground({.margin = {0, 2, 1}, .from_labels = true})},
      {"SpatialPad", vg::SpatialPad({8, 3, 9})},
      {"DivisiblePad", vg::DivisiblePad(4)},
      {"ResizeWithPadOrCrop", vg::ResizeWithPadOrCrop({8, 4, 7})},
      {"Chain",
       {vg::Orientation("SAR"), vg::Spacing({1.3, 0.9, 1.7}), vg::CenterSpatialCrop({4, 4, 20}),
        vg::SpatialPad({6, 7, 2})}},
      {"NormalizeIntensity", vg::NormalizeIntensity()},
      {"NormalizeNonzero", vg::NormalizeIntensity({.nonzero = true, .channel_wise = true})},
      {"ScaleIntensityRange", vg::ScaleIntensityRange({0.5, 3, -1, 1, true})},
      {"Percentiles", vg::ScaleIntensityRangePercentiles({5, 90, 0, 2, true, true})},
      {"GaussianSmooth", vg::GaussianSmooth({0.3, 1.0, 1.6})},
      {"AdjustContrast", vg::AdjustContrast(1.8)},
      {"BiasField", vg::RandBiasField({.coeff_range = {0.1, 0.1}, .prob = 1})}};
  for (const std::string place : {"oblique", "sheared"}) {
    for (const auto& [name, transform] : cases) {
      const std::string key = std::string(place).append(".").append(name);
      if (place == "sheared" && !monai().contains(key + ".image")) continue;
      const Sample got = transform(monai_input(place));
      EXPECT_TRUE(is_close(got.image, monai().at(key + ".image"), 1e-5)) << key;
      EXPECT_TRUE(is_identical(got.labels, monai().at(key + ".labels").to(DType::Int32))) << key;
      const vg::Affine wanted = affine_of(monai().at(key + ".affine"));
      for (int i = 0; i < 12; ++i) EXPECT_NEAR(got.geometry.affine()[i / 4][i % 4], wanted[i / 4][i % 4], 1e-6) << key;
    }
  }
}

TEST(Transforms, PadAsMonaiDoes) {
  const vg::Affine about_centre = {{{0.9, 0.3, 0, 1.2}, {-0.3, 1.1, 0.2, -2.1}, {0.1, 0, 1.4, 0.4}, {0, 0, 0, 1}}};
  const vg::Affine matrix = multiply(translation({2, 3, 2.5}), multiply(about_centre, translation({-2, -3, -2.5})));
  using Mode = vg::GridSamplePadMode;
  for (const auto& [name, mode] : std::map<std::string, Mode>{
           {"zeros", Mode::Zeros}, {"border", Mode::Border}, {"reflection", Mode::Reflection}}) {
    const Sample got = vg::AffineResample(matrix, {.padding_mode = mode})(monai_input("oblique"));
    EXPECT_TRUE(is_close(got.image, monai().at("affine." + name), 1e-5)) << name;
  }
}

TEST(SlidingWindowInference, GivesMonaisValues) {
  const auto predictor = [](const Tensor& x) { return x.slice(1, 0, 1) - vg::mean(x); };
  const Tensor x = monai().at("image").unsqueeze(0);
  vg::SlidingWindowOptions options = {.roi_size = {3, 4, 9}, .overlap = 0.4};
  EXPECT_TRUE(is_close(vg::sliding_window_inference(x, predictor, options), monai().at("window.constant"), 1e-5));
  options.mode = vg::BlendMode::Gaussian;
  EXPECT_TRUE(is_close(vg::sliding_window_inference(x, predictor, options), monai().at("window.gaussian"), 1e-5));
}

TEST(SlidingWindowInference, ScalesAsMonaiDoes) {
  const auto predictor = [](const Tensor& x) {
    return vg::interpolate(x.slice(1, 0, 1) - vg::mean(x), {.size = {6, 2, 27}});
  };
  const vg::SlidingWindowOptions options = {.roi_size = {3, 4, 9}, .overlap = 0.4, .mode = vg::BlendMode::Gaussian};
  EXPECT_TRUE(is_close(vg::sliding_window_inference(monai().at("image").unsqueeze(0), predictor, options),
                       monai().at("window.scaled"), 1e-5));
}

TEST(SlidingWindowInference, TakesAModuleAndBatchesOfWindows) {
  vg::Conv3d pointwise(2, 3, 1);
  const Tensor x = vg::randn({2, 2, 5, 9, 7});
  EXPECT_TRUE(
      is_close(vg::sliding_window_inference(x, pointwise, {.roi_size = 4, .sw_batch_size = 5}), pointwise(x), 1e-5));
  vg::Conv3d shrinking(2, 3, 3);
  EXPECT_TRUE(throws([&] { vg::sliding_window_inference(x, shrinking, {.roi_size = 5}); }, {"spatial size"}));
  EXPECT_TRUE(throws([&] { vg::sliding_window_inference(x, pointwise, {.overlap = 1}); }, {"overlap"}));
}

TEST(ConnectedComponents, ByHand) {
  const Tensor mask = vg::tensor({1, 0, 1, 0, 2, 0, 2, 0, 0, 1, 0, 2}, {1, 2, 6}, DType::UInt8);
  const vg::ConnectedComponents found = vg::connected_components(mask);
  EXPECT_EQ(found.numbers.to_vector<int>(), (std::vector{1, 0, 2, 0, 3, 0, 4, 0, 0, 2, 0, 3}));
  EXPECT_EQ(found.labels, (std::vector{1, 1, 2, 2}));
  EXPECT_EQ(found.sizes, (vg::Shape{1, 2, 2, 1}));
  EXPECT_EQ(vg::connected_components(mask, {.connectivity = 1}).sizes.size(), 6);
  EXPECT_TRUE(is_identical(vg::keep_largest_connected_component(mask, {.applied_labels = {1}}),
                           vg::tensor({0, 0, 1, 0, 2, 0, 2, 0, 0, 1, 0, 2}, {1, 2, 6}, DType::UInt8)));
}

TEST(AxisOrder, TurnsASagittalScanUprightAndBack) {
  // x runs to the back in steps of 1, y to the head in steps of 2, and z to the left in steps of 5.
  const auto geometry = vg::VolumeGeometry::from_affine({{{0, 0, -5, 0}, {-1, 0, 0, 0}, {0, 2, 0, 0}, {0, 0, 0, 1}}});
  const Tensor stored = vg::arange(24).reshape({1, 2, 3, 4});
  const AxisOrder orientation(geometry, "SAR");
  const Tensor upright = orientation.apply(stored);
  EXPECT_EQ(upright.shape(), (vg::Shape{1, 3, 4, 2}));
  EXPECT_EQ(orientation.spacing(), (Lengths{2, 1, 5}));
  EXPECT_EQ(upright.at({0, 0, 0, 0}), stored.at({0, 1, 0, 3}));  // lowest, hindmost, leftmost
  EXPECT_EQ(orientation.position(0, stored.shape()), (std::array<double, 3>{-5, -3, 0}));
  EXPECT_TRUE(is_identical(orientation.undo(upright), stored));
}

TEST(Resize, ByHand) {
  const Tensor row = vg::tensor({0, 4, 8, 12}, {1, 1, 1, 4});
  const auto along_w = [&](std::int64_t size, std::int64_t begin, std::int64_t end) {
    return resize(row, {1, 1, size}, {{0, 0, begin}, {1, 1, end}}).reshape({-1});
  };
  EXPECT_TRUE(is_close(along_w(8, 0, 8), vg::tensor({0, 1, 3, 5, 7, 9, 11, 12})));
  EXPECT_TRUE(is_close(along_w(2, 0, 2), vg::tensor({5 / 1.75, 16 / 1.75})));  // weights 3/4, 3/4 and 1/4
  EXPECT_TRUE(is_identical(along_w(4, -1, 6), vg::tensor({0, 0, 4, 8, 12, 0, 0})));
  EXPECT_TRUE(
      is_close(resize(row.reshape({1, 4, 1, 1}), {8, 1, 1}, {.end = {8, 1, 1}}).reshape({-1}), along_w(8, 0, 8)));
}

TEST(Transforms, InterpolateTheImageAndVoteOnTheLabel) {
  const Sample row = {vg::tensor({4, 8, 16}, {1, 1, 3}), vg::tensor({2, 0, -1}, {1, 1, 3}, DType::Int16)};
  const Sample got = vg::AffineResample(translation({0, 0, -1.25}),
                                        {.spatial_size = Int3(1, 1, 5), .label_mode = vg::LabelMode::Vote})(row);
  EXPECT_EQ(got.image.to_vector<float>(), (std::vector<float>{0, 3, 7, 14, 4}));
  EXPECT_EQ(got.labels.to_vector<int>(), (std::vector{0, 2, 0, -1, 0}));
  EXPECT_EQ(vg::MapLabelValue({2, -1}, {1, 2})(row).labels.to_vector<int>(), (std::vector{1, 0, 2}));
}

/// A sample whose three channels hold each voxel's own d, h and w, and whose label is 1 more than the voxel's offset.
Sample coordinates(Int3 size) {
  const auto axis = [&](int which) {
    vg::Shape shape(3, 1);
    shape[which] = size[which];
    return vg::arange(size[which], DType::Float32).reshape(shape).expand({size.d, size.h, size.w});
  };
  return {vg::stack({axis(0), axis(1), axis(2)}), (vg::arange(size.product()) + 1).reshape({size.d, size.h, size.w}),
          monai_input("oblique").geometry};
}

TEST(Transforms, ImageAndLabelsStayAlignedThroughAnyChain) {
  const Int3 size(9, 14, 12);
  const std::vector<vg::Transform> choices = {
      vg::RandFlip({.prob = 0.7, .spatial_axis = {0, 1}}),
      vg::RandAffine({.prob = 0.8, .rotate_range = 1, .shear_range = 0.1, .translate_range = 2, .scale_range = 0.3}),
      vg::Rand3DElastic({.sigma_range = {2, 5}, .prob = 0.8}),
      vg::RandSpatialCrop({7, 8, 9}),
      vg::DivisiblePad(5),
      vg::Orientation("LIP"),
      vg::Spacing({1.9, 1.1, 1.3})};
  vg::Generator generator(1);
  for (int trial = 0; trial < 60; ++trial) {
    std::vector<vg::Transform> chain(2 + generator.below(5));
    for (vg::Transform& link : chain) link = choices[generator.below(std::ssize(choices))];
    if (trial % 3 == 0) chain[0] = vg::RandCropByPosNegLabel(8);
    if (trial % 3 == 1) chain[0] = vg::RandCropByLabelClasses(7);
    const Sample got = vg::Compose(chain)(coordinates(size), generator);

    // The image says which position each voxel was read from, and the label must be that of the nearest voxel.
    const std::vector<float> image = got.image.to_vector<float>();
    const std::vector<std::int32_t> labels = got.labels.to_vector<std::int32_t>();
    double farthest = 0;
    for (std::size_t i = 0; i < labels.size(); ++i) {
      const Int3 source = voxel_at(std::max(labels[i] - 1, 0), size);  // padding is 0 in both
      for (int axis = 0; axis < 3; ++axis) {
        farthest = std::max<double>(farthest, std::abs(image[axis * labels.size() + i] - source[axis]));
      }
    }
    EXPECT_LE(farthest, 0.5001) << "trial " << trial;
  }
}

TEST(Transforms, SpatialStepsMergeIntoOneInterpolation) {
  // Two half steps would blur the spike twice. Merged, they move it by one whole voxel.
  const vg::AffineResample half_step(translation({0, 0, 0.5}));
  const Sample spike = {vg::tensor({0, 0, 8, 0}, {1, 1, 4})};
  EXPECT_EQ((vg::Compose{half_step, half_step})(spike).image.to_vector<float>(), (std::vector<float>{0, 8, 0, 0}));
  const vg::Transform look = [](Sample sample) { return sample; };
  EXPECT_EQ((vg::Compose{half_step, look, half_step})(spike).image.to_vector<float>(),
            (std::vector<float>{2, 4, 2, 0}));
}

TEST(Transforms, AnElasticFieldHasTheDeviationOfMonaisBlurredNoise) {
  // Uniform noise has variance 1 / 3, and a Gaussian blur in three dimensions divides that by (2 sqrt(pi) sigma)^3.
  vg::Generator generator(2);
  const Sample plain = coordinates(48);
  const vg::Rand3DElastic bend({.sigma_range = {4, 4}, .magnitude_range = {100, 100}, .prob = 1});
  double variance = 0;
  for (int trial = 0; trial < 8; ++trial) {
    const Tensor moves = vg::CenterSpatialCrop(32)({bend(plain, generator).image - plain.image}).image;
    variance += vg::mean(moves * moves).item() / 8;
  }
  EXPECT_NEAR(std::sqrt(variance), 100 / std::sqrt(3 * std::pow(2 * std::sqrt(M_PI) * 4, 3)), 0.1);
}

TEST(Transforms, CropsOnLabelsFollowTheirWeights) {
  // One voxel of label 1, and 4999 of label 2, of which the index keeps only every fifth.
  Tensor labels = vg::zeros({1, 1, 10'000}, DType::Int32);
  labels.slice(2, 0, 5000).fill_(2);
  labels.slice(2, 0, 1).fill_(1);
  const vg::CacheDataset one(vg::Dataset(1, [&](std::int64_t) {
    return Sample{vg::arange(10'000).reshape({1, 1, -1}), labels};
  }));
  vg::Generator generator(3);
  std::array<int, 3> by_class = {};
  std::array<int, 5> by_remainder = {};
  int foreground = 0;
  for (int trial = 0; trial < 600; ++trial) {
    ++by_class.at(one.get(0, vg::RandCropByLabelClasses(1, {.ratios = {0, 1, 2}}), generator).labels.item());
    const Sample voxel = one.get(0, vg::RandCropByPosNegLabel(1, {.pos = 3}), generator);
    foreground += voxel.labels.item() > 0 ? 1 : 0;
    ++by_remainder.at(static_cast<int>(voxel.image.item()) % 5);
  }
  EXPECT_EQ(by_class[0], 0);
  EXPECT_NEAR(by_class[1], 200, 40);
  EXPECT_NEAR(foreground, 450, 40);
  for (const int count : by_remainder) EXPECT_NEAR(count, 120, 35);
  EXPECT_TRUE(throws([&] { one.get(0, vg::RandCropByPosNegLabel(2)); }, {"sample 0", "SpatialPad"}));
}

TEST(Transforms, RandomIntensitiesLeaveTheirInputAndTheLabelsAlone) {
  const Sample input = {vg::ones({1, 20, 20, 20}), vg::ones({20, 20, 20}, DType::Int32)};
  const Sample noisy = vg::RandGaussianNoise({.prob = 1, .mean = 2, .std = 0.5, .sample_std = false})(input);
  EXPECT_NEAR(vg::mean((noisy.image - 3) * (noisy.image - 3)).item(), 0.25, 0.02);
  EXPECT_TRUE(is_identical(vg::RandGaussianNoise({.prob = 0})(input).image, input.image));

  const vg::Compose all{vg::RandScaleIntensity({.prob = 1}), vg::RandShiftIntensity({.prob = 1}),
                        vg::RandGaussianSmooth({.prob = 1}), vg::RandAdjustContrast({.prob = 1}),
                        vg::RandBiasField({.prob = 1})};
  vg::Generator first(4);
  vg::Generator second(4);
  const Sample changed = all(input, first);
  with_threads(3, [&] { EXPECT_TRUE(is_identical(all(input, second).image, changed.image)); });
  EXPECT_TRUE(is_identical(changed.labels, input.labels));
  EXPECT_TRUE(is_identical(input.image, vg::ones({1, 20, 20, 20})));
  EXPECT_TRUE(throws([] { vg::RandFlip({.prob = 2}); }, {"RandFlip", "prob"}));
  EXPECT_TRUE(throws([] { vg::Orientation("RLS"); }, {"Orientation", "RLS"}));
}

TEST(Transforms, APredictionGoesBackToItsScansGrid) {
  const Sample scan = coordinates({9, 14, 12});
  const Sample fine = vg::Compose{vg::Orientation("PSL"), vg::Spacing(0.3)}(scan);
  const vg::Volume mask = vg::to_original_grid(fine.labels, fine);
  EXPECT_TRUE(is_identical(mask.data.squeeze(0), scan.labels));
  EXPECT_EQ(mask.geometry.sform, scan.geometry.sform);

  const Sample cropped = vg::Compose{vg::Flip({1}), vg::SpatialCrop({2, 0, 0}, 99)}(scan);
  const Tensor back = vg::to_original_grid(cropped.image, cropped).data;
  EXPECT_TRUE(is_identical(back.slice(1, 2, 9), scan.image.slice(1, 2, 9)));
  EXPECT_TRUE(is_identical(back.slice(1, 0, 2), vg::zeros({3, 2, 14, 12})));

  const Sample bent = vg::Rand3DElastic({.prob = 1})(scan);
  EXPECT_TRUE(throws([&] { vg::to_original_grid(bent.labels, bent); }, {"deformed"}));
}

}  // namespace
