#include "plan/planner.hpp"

#include <algorithm>
#include <cmath>

#include "fail.hpp"
#include "plan/channels_and_classes.hpp"
#include "plan/recipe.hpp"
#include "voxels/axis_order.hpp"

namespace voxgrad::segment {
namespace {

/// The most voxels in a patch. It allows some thousands of steps in ten minutes on two cores.
constexpr double patch_voxels = 48 * 48 * 48;
/// Around small structures such a patch would be nearly all background. So a patch has at most this many times the
/// voxels of the largest structure, but no fewer than `small_patch_voxels`, and a batch then holds more patches.
constexpr double patch_over_structure = 64;
constexpr double small_patch_voxels = 32 * 32 * 32;
/// A large scan is made coarser until it is about this many patches, so that a patch shows where in the body it is.
constexpr double patches_per_scan = 12;
/// It is never made so coarse that a line through a structure crosses fewer voxels than this, on average.
constexpr double voxels_across = 6;
/// Thick structures lose little by coarser voxels still, and gain from more steps that each see more. So at the least
/// effort a scan is made as small as one small patch, if they stay this many voxels across. Organs keep more, because
/// their masks come so near to the truth that the voxels' size limits them.
constexpr double ample_across_lesions = 8;
constexpr double ample_across_organs = 12;
/// Sizes vary, so that the median can hide small structures. The thinnest tenth of them keep at least this many.
constexpr double least_across_small_ones = 3;
/// An axis is halved from one stage to the next only while it has at least this many voxels.
constexpr double smallest_to_halve = 8;
constexpr std::size_t most_stages = 5;
constexpr std::int64_t first_width = 16;
constexpr std::int64_t largest_width = 128;

double smallest(const Lengths& spacing) { return std::min({spacing[0], spacing[1], spacing[2]}); }

/// Coarsens until a scan has `most_voxels`, or a voxel's side would pass the `longest`. The finest axes go first, so
/// that voxels become more like cubes.
Lengths coarsen(const Lengths& native, const Lengths& extent, double most_voxels, const Lengths& longest) {
  Lengths spacing = native;
  const auto voxels = [&] { return extent[0] / spacing[0] * extent[1] / spacing[1] * extent[2] / spacing[2]; };
  // The spacing grows by at least a quarter or not at all, since a smaller saving would not make up for the blur.
  for (double level = 1.25 * smallest(native); voxels() > most_voxels; level *= 1.05) {
    Lengths next = spacing;
    for (int axis = 0; axis < 3; ++axis) {
      next[axis] = level > 1.2 * native[axis] ? level : native[axis];
      if (next[axis] != native[axis] && level > longest[axis]) return spacing;
    }
    spacing = next;
  }
  return spacing;
}

/// The whole scan if that fits the budget, and otherwise as near to a cube, in millimetres, as the scan allows.
Lengths wished_patch(const Lengths& spacing, const Lengths& extent, double budget) {
  Lengths patch = {};
  for (double side = std::max({extent[0], extent[1], extent[2]});; side *= 0.99) {
    for (int axis = 0; axis < 3; ++axis) patch[axis] = std::max(1.0, std::min(side, extent[axis]) / spacing[axis]);
    if (patch[0] * patch[1] * patch[2] <= budget) return patch;
  }
}

/// Thick axes are left alone, by kernels and by strides, until the others have been halved to match them.
void plan_network(Plan& plan, const Lengths& wished) {
  Int3 total = 1;
  Lengths spacing = plan.spacing;
  const auto can_halve = [&](int axis) { return std::ceil(wished[axis] / total[axis]) >= smallest_to_halve; };
  Int3 kernel = 1;
  for (Int3 stride = 1; plan.widths.size() < most_stages;) {
    for (int axis = 0; axis < 3; ++axis) {
      total[axis] *= stride[axis];
      spacing[axis] *= stride[axis];
    }
    double finest = INFINITY;  // of the axes that can still be halved
    for (int axis = 0; axis < 3; ++axis) {
      if (spacing[axis] < 2 * smallest(spacing) && wished[axis] > 1.5) kernel[axis] = 3;
      if (can_halve(axis)) finest = std::min(finest, spacing[axis]);
    }
    plan.widths.push_back(std::min(first_width << plan.widths.size(), largest_width));
    plan.kernels.push_back(kernel);
    plan.strides.push_back(stride);

    for (int axis = 0; axis < 3; ++axis) {
      stride[axis] = can_halve(axis) && spacing[axis] < 2 * finest ? 2 : 1;
    }
    // Past the third stage, another is added only if it halves at least two axes.
    if (stride.product() < (plan.widths.size() < 3 ? 2 : 4)) break;
  }
  for (int axis = 0; axis < 3; ++axis) {
    plan.patch_size[axis] = std::llround(std::ceil(wished[axis] / total[axis] - 0.1)) * total[axis];
  }
  plan.patch_size.w = std::max(plan.patch_size.w, 2 * total.w);  // instance norm needs more than one voxel
}

}  // namespace

double effort_of(const RunSettings& settings, std::int64_t folds) {
  const double length = settings.steps ? *settings.steps / 10'000.0 : settings.minutes.value_or(0) / folds / 20;
  return length <= efforts[0] ? efforts[0] : length <= efforts[1] ? efforts[1] : efforts[2];
}

Plan make_plan(const DatasetFolder& dataset, const Survey& survey, double effort) {
  const std::int32_t background = find_background(dataset, survey);
  Structures structures;
  for (const CaseSummary& summary : survey.cases) {
    for (const Structure& structure : summary.structures) {
      const bool is_class = structure.label != background && structure.label != survey.ignore_label;
      if (is_class) structures[structure.label].push_back(structure);
    }
  }

  Plan plan = {.axes = standard_axes};
  for (std::size_t c = 0; c < survey.cases[0].ranges.size(); ++c) {
    plan.channels.push_back(plan_channel(c, dataset, survey, structures));
  }
  plan.classes = plan_classes(background, dataset, survey, structures);

  Lengths native = {};
  Lengths extent = {};  // of a scan, in millimetres
  // A mask that is partly drawn does not show how large its structure is.
  const bool has_lesions = !survey.partly_labeled && are_lesions(structures);
  const double ample = std::cbrt(effort) * (has_lesions ? ample_across_lesions : ample_across_organs);
  Lengths sufficient = {INFINITY, INFINITY, INFINITY};  // the longest voxels that keep each structure `voxels_across`
  Lengths generous = sufficient;                        // and those that keep it `ample`
  for (int axis = 0; axis < 3; ++axis) {
    native[axis] = tidy(median_of(survey.cases, [&](const CaseSummary& item) { return item.spacing[axis]; }));
    extent[axis] =
        tidy(median_of(survey.cases, [&](const auto& item) { return item.size[axis] * item.spacing[axis]; }));
    for (const auto& [label, found] : structures) {
      std::vector<float> thickness(found.size());
      std::ranges::transform(found, thickness.begin(), [&](const Structure& item) { return item.thickness[axis]; });
      const double usual = median_of(found, [&](const Structure& item) { return item.thickness[axis]; });
      sufficient[axis] = std::min(sufficient[axis], usual / voxels_across);
      generous[axis] = std::min({generous[axis], usual / ample, percentile(thickness, 10) / least_across_small_ones});
    }
  }
  // Thick slices are stacked along D, whatever their plane: the kernels are fastest that way.
  const std::ptrdiff_t thick = std::ranges::max_element(native) - native.begin();
  if (native[thick] >= 2 * smallest(native)) {
    std::swap(plan.axes[0], plan.axes[thick]);
    for (Lengths* values : {&native, &extent, &sufficient, &generous}) std::swap((*values)[0], (*values)[thick]);
  }

  const Lengths needed = coarsen(native, extent, patches_per_scan * patch_voxels, sufficient);
  const Lengths affordable = coarsen(native, extent, effort * small_patch_voxels, generous);
  for (int axis = 0; axis < 3; ++axis) plan.spacing[axis] = tidy(std::max(needed[axis], affordable[axis]));
  double largest = 0;  // structure, in voxels of the plan
  for (const auto& [label, found] : structures) {
    const double volume = median_of(found, [](const Structure& item) { return item.cubic_mm; });
    largest = std::max(largest, volume / (plan.spacing[0] * plan.spacing[1] * plan.spacing[2]));
  }
  // Where masks are only partly drawn, structures are larger than they seem.
  const double budget = survey.partly_labeled
                            ? patch_voxels
                            : std::clamp(patch_over_structure * tidy(largest), small_patch_voxels, patch_voxels);
  plan_network(plan, wished_patch(plan.spacing, extent, budget));
  plan.batch_size = budget < patch_voxels / 2 && plan.patch_size.product() > small_patch_voxels / 2 ? 4 : 2;

  // Overlapping by a half makes 8 windows for each patch of the scan, and by a quarter only 2.4.
  double patches = 1;
  for (int axis = 0; axis < 3; ++axis) patches *= extent[axis] / plan.spacing[axis] / plan.patch_size[axis];
  plan.overlap = patches > 8 ? 0.25 : 0.5;
  plan_recipe(plan, structures, has_lesions);
  return plan;
}

void check_plan_fits(const Plan& plan, const std::string& name, const Survey& survey) {
  const std::size_t channels = survey.cases[0].ranges.size();
  if (plan.channels.size() != channels) {
    fail("{}: is for {} channels, but the dataset has {}", name, plan.channels.size(), channels);
  }
  for (const auto& [label, voxels] : survey.voxels) {
    if (std::ranges::find(plan.classes, label, &PlanClass::label) == plan.classes.end()) {
      fail("{}: has no class for label {}, which the dataset's masks hold", name, label);
    }
  }
}

}  // namespace voxgrad::segment
