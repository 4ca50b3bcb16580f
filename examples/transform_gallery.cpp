// Draws what each transform does to one made-up scan. docs/your_scans.md shows the three pictures.
#include <string>
#include <utility>
#include <vector>
#include <voxgrad/voxgrad.hpp>

namespace vg = voxgrad;

/// A body with a grid of lines in it, which shows every bend, and two labelled structures. Its voxels are 1 mm.
vg::Sample make_scan() {
  const vg::Tensor y = vg::arange(96, vg::DType::Float32).reshape({1, 96, 1});
  const vg::Tensor x = vg::arange(96, vg::DType::Float32).reshape({1, 1, 96});
  const auto ellipse = [&](double y0, double x0, double height, double width) {
    return (vg::pow((y - y0) / height, 2) + vg::pow((x - x0) / width, 2) < 1).to(vg::DType::Float32);
  };
  const vg::Tensor lines = vg::ones({1, 96, 96});
  for (const int axis : {1, 2}) lines.slice(axis, 0, 96, 12).fill_(1.8);
  const vg::Tensor large = ellipse(38, 34, 11, 9);
  const vg::Tensor small = ellipse(62, 62, 5, 11);
  const vg::Tensor slice = 0.35 * ellipse(48, 48, 40, 33) * lines + 0.25 * (large + small);
  const vg::Tensor mask = (large + 2 * small).to(vg::DType::Int32);
  return {.image = slice.expand({33, 96, 96}), .labels = mask.expand({33, 96, 96})};
}

/// The middle slice after each transform, four to a row.
void draw(const std::string& file, bool with_labels, std::uint64_t seed,
          const std::vector<std::pair<std::string, vg::Transform>>& transforms) {
  std::vector<std::vector<vg::Panel>> rows;
  for (const auto& [name, transform] : transforms) {
    vg::Generator generator(seed);
    const vg::Sample sample = transform(make_scan(), generator);
    const std::int64_t middle = sample.image.size(1) / 2;
    if (rows.empty() || rows.back().size() == 4) rows.emplace_back();
    rows.back().push_back({.image = sample.image.select(0, 0).select(0, middle),
                           .labels = with_labels ? sample.labels.select(0, middle) : vg::Tensor(),
                           .caption = name});
  }
  vg::plot_panels(rows, {.limits = {{0, 1}}}).save(file);
}

int main() {
  draw("transforms_spatial.png", true, 3,
       {{"the scan", {}},
        {"Orientation(\"SLA\")", vg::Orientation("SLA")},
        {"Spacing(4)", vg::Spacing(4)},
        {"AntialiasedResize(24)", vg::AntialiasedResize(24)},
        {"Flip, RandFlip", vg::Flip({2})},
        {"AffineResample", vg::AffineResample({{{1, 0, 0, 0}, {0, 1, 0, 0}, {0, 0.4, 1, -19}, {0, 0, 0, 1}}})},
        {"RandAffine", vg::RandAffine({.prob = 1, .rotate_range = {0.9, 0, 0}, .scale_range = 0.2})},
        {"Rand3DElastic", vg::Rand3DElastic({.magnitude_range = {300, 300}, .prob = 1})}});
  draw("transforms_crops.png", true, 3,
       {{"SpatialCrop", vg::SpatialCrop(0, {33, 56, 56})},
        {"CenterSpatialCrop(48)", vg::CenterSpatialCrop(48)},
        {"RandSpatialCrop(48)", vg::RandSpatialCrop(48)},
        {"CropForeground", vg::CropForeground()},
        {"RandCropByPosNegLabel", vg::RandCropByPosNegLabel(32, {.neg = 0})},
        {"RandCropByLabelClasses", vg::RandCropByLabelClasses(32, {.ratios = {0, 0, 1}})},
        {"SpatialPad, DivisiblePad", vg::SpatialPad({0, 150, 150})},
        {"ResizeWithPadOrCrop", vg::ResizeWithPadOrCrop({0, 50, 130})}});
  draw("transforms_intensity.png", false, 2,
       {{"the scan", {}},
        {"NormalizeIntensity", vg::NormalizeIntensity()},
        {"ScaleIntensityRange", vg::ScaleIntensityRange({.a_min = 0.3, .a_max = 0.7, .clip = true})},
        {"...RangePercentiles", vg::ScaleIntensityRangePercentiles({.lower = 5, .upper = 95})},
        {"RandScaleIntensity", vg::RandScaleIntensity({.factors = 0.7, .prob = 1})},
        {"RandShiftIntensity", vg::RandShiftIntensity({.offsets = 0.3, .prob = 1})},
        {"RandGaussianNoise", vg::RandGaussianNoise({.prob = 1, .sample_std = false})},
        {"(Rand)GaussianSmooth", vg::GaussianSmooth(1.5)},
        {"(Rand)AdjustContrast", vg::AdjustContrast(2)},
        {"RandBiasField", vg::RandBiasField({.coeff_range = {-0.7, 0.7}, .prob = 1})}});
}
