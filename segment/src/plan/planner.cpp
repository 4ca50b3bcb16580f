#include "plan/planner.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "fail.hpp"
#include "text/text.hpp"
#include "voxels/orientation.hpp"
#include "voxels/statistics.hpp"

namespace voxgrad::segment {
namespace {

/// Small enough for some thousands of steps in ten minutes on two cores.
constexpr double patch_voxels = 48 * 48 * 48;
/// Around small structures most of that would be spent on background. So a patch is at most so many times the largest
/// structure, within reason, and a batch has more of them.
constexpr double patch_over_structure = 64;
constexpr double small_patch_voxels = 32 * 32 * 32;
/// Intensities are skewed if the brightest are so many times as bright as ordinary tissue.
constexpr double skewed = 3;
/// Large scans are made coarser until they are about so many patches, so that a patch shows where in the body it is,
constexpr double patches_per_scan = 12;
/// but never so coarse that a line through a structure crosses fewer voxels than this, on average.
constexpr double voxels_across = 6;
/// An axis is halved from one stage to the next only while it has at least this many voxels.
constexpr double smallest_to_halve = 8;
constexpr std::size_t most_stages = 5;
constexpr std::int64_t first_width = 16;
constexpr std::int64_t largest_width = 128;

/// For each label but the background, its structure in each case that has it.
using Structures = std::map<std::int32_t, std::vector<Structure>>;

template <class T, class Measure>
double median_of(const std::vector<T>& items, const Measure& measure) {
  std::vector<double> values(items.size());
  std::transform(items.begin(), items.end(), values.begin(), measure);
  return median(std::move(values));
}

/// To four digits: easy to read, and the same however a file has rounded.
double tidy(double value) {
  if (value == 0) return 0;
  const double exponent = 3 - std::floor(std::log10(std::abs(value)));
  const double power = std::pow(10, std::abs(exponent));
  return exponent >= 0 ? std::round(value * power) / power : std::round(value / power) * power;
}

double smallest(const Spacing& spacing) { return std::min({spacing[0], spacing[1], spacing[2]}); }

PlanChannel plan_channel(std::size_t c, const Dataset& dataset, const Survey& survey, const Structures& structures) {
  const Range scans = {median_of(survey.cases, [&](const CaseSummary& item) { return item.ranges[c].low; }),
                       median_of(survey.cases, [&](const CaseSummary& item) { return item.ranges[c].high; })};
  const bool is_named = !dataset.channel_names.empty();
  // In Hounsfield units air is -1000, scanners pad with down to -3024, and little is brighter than bone.
  const bool looks_like_ct = scans.low > -3100 && scans.low < -700 && scans.high > -200 && scans.high < 4000;
  PlanChannel channel = {.name = is_named ? dataset.channel_names[c] : looks_like_ct ? "CT" : fmt::format("{}", c)};
  std::string word = lower_case(channel.name);
  std::erase_if(word, [](char letter) { return letter == ' ' || letter == '.'; });
  if (word != "ct") {
    channel.logarithmic = median_of(survey.cases, [&](const CaseSummary& item) {
                            const double tissue = item.tissues[c].high - item.tissues[c].low;
                            return tissue > 0 ? (item.ranges[c].high - item.ranges[c].low) / tissue : 0;
                          }) > skewed;
    return channel;
  }

  Range inside = {INFINITY, -INFINITY};
  for (const auto& [label, found] : structures) {
    inside.low = std::min(inside.low, median_of(found, [&](const Structure& item) { return item.ranges[c].low; }));
    inside.high = std::max(inside.high, median_of(found, [&](const Structure& item) { return item.ranges[c].high; }));
  }
  // A margin keeps the structures apart from what lies around them.
  const double margin = std::max((inside.high - inside.low) / 2, (scans.high - scans.low) / 20);
  const Range window = {tidy(inside.low - margin), tidy(inside.high + margin)};
  if (window.low < window.high) channel.window = window;
  return channel;
}

PlanClass plan_class(std::int32_t label, const Dataset& dataset, const Survey& survey, const Structures& structures) {
  const bool is_background = label == survey.labels[0];
  PlanClass item = {.label = label, .name = is_background ? "background" : fmt::format("label {}", label)};
  if (dataset.label_names.contains(label)) item.name = dataset.label_names.at(label);
  if (is_background || survey.partly_labeled) return item;
  // An organ is one piece in every case, and lesions are not. A few cases cannot tell the two apart.
  const std::vector<Structure>& found = structures.at(label);
  item.keep_largest = found.size() >= 8 && std::ranges::all_of(found, [](const Structure& structure) {
                        return structure.largest_piece >= 0.9 * structure.voxels;
                      });
  return item;
}

/// Coarsens the finest axes first, so that voxels become more like cubes.
Spacing plan_spacing(const Spacing& native, const Spacing& extent, const Spacing& thinnest) {
  Spacing spacing = native;
  const auto voxels = [&] { return extent[0] / spacing[0] * extent[1] / spacing[1] * extent[2] / spacing[2]; };
  // The first step is a long one, since a small gain would not make up for the blur.
  for (double level = 1.25 * smallest(native); voxels() > patches_per_scan * patch_voxels; level *= 1.05) {
    Spacing next = spacing;
    for (int axis = 0; axis < 3; ++axis) {
      next[axis] = level > 1.2 * native[axis] ? level : native[axis];
      if (next[axis] != native[axis] && level * voxels_across > thinnest[axis]) return spacing;
    }
    spacing = next;
  }
  return spacing;
}

/// The whole scan if that fits the budget, and otherwise as near to a cube, in millimetres, as the scan allows.
Spacing wished_patch(const Spacing& spacing, const Spacing& extent, double budget) {
  Spacing patch = {};
  for (double side = std::max({extent[0], extent[1], extent[2]});; side *= 0.99) {
    for (int axis = 0; axis < 3; ++axis) patch[axis] = std::max(1.0, std::min(side, extent[axis]) / spacing[axis]);
    if (patch[0] * patch[1] * patch[2] <= budget) return patch;
  }
}

/// Thick axes are left alone, by kernels and by strides, until the others have been halved to match them.
void plan_network(Plan& plan, const Spacing& wished) {
  Int3 total = 1;
  Spacing spacing = plan.spacing;
  const auto can_halve = [&](int axis) { return std::ceil(wished[axis] / total[axis]) >= smallest_to_halve; };
  for (Int3 stride = 1; plan.widths.size() < most_stages;) {
    Int3 kernel;
    for (int axis = 0; axis < 3; ++axis) {
      total[axis] *= stride[axis];
      spacing[axis] *= stride[axis];
    }
    double finest = INFINITY;  // of the axes that can still be halved
    for (int axis = 0; axis < 3; ++axis) {
      kernel[axis] = spacing[axis] < 2 * smallest(spacing) && wished[axis] > 1.5 ? 3 : 1;
      if (can_halve(axis)) finest = std::min(finest, spacing[axis]);
    }
    plan.widths.push_back(std::min(first_width << plan.widths.size(), largest_width));
    plan.kernels.push_back(kernel);
    plan.strides.push_back(stride);

    for (int axis = 0; axis < 3; ++axis) {
      stride[axis] = can_halve(axis) && spacing[axis] < 2 * finest ? 2 : 1;
    }
    // A stage that only one axis has room for adds little.
    if (stride.product() < (plan.widths.size() < 3 ? 2 : 4)) break;
  }
  for (int axis = 0; axis < 3; ++axis) {
    plan.patch_size[axis] = std::llround(std::ceil(wished[axis] / total[axis] - 0.1)) * total[axis];
  }
  plan.patch_size.w = std::max(plan.patch_size.w, 2 * total.w);  // instance norm needs more than one voxel
}

}  // namespace

Plan make_plan(const Dataset& dataset, const Survey& survey) {
  Structures structures;
  for (const CaseSummary& summary : survey.cases) {
    for (const Structure& structure : summary.structures) {
      if (std::find(survey.labels.begin() + 1, survey.labels.end(), structure.label) != survey.labels.end()) {
        structures[structure.label].push_back(structure);
      }
    }
  }

  Plan plan = {.axes = standard_axes};
  for (std::size_t c = 0; c < survey.cases[0].ranges.size(); ++c) {
    plan.channels.push_back(plan_channel(c, dataset, survey, structures));
  }
  for (const std::int32_t label : survey.labels) plan.classes.push_back(plan_class(label, dataset, survey, structures));

  Spacing native = {};
  Spacing extent = {};  // of a scan, in millimetres
  Spacing thinnest = {INFINITY, INFINITY, INFINITY};
  for (int axis = 0; axis < 3; ++axis) {
    native[axis] = tidy(median_of(survey.cases, [&](const CaseSummary& item) { return item.spacing[axis]; }));
    extent[axis] =
        tidy(median_of(survey.cases, [&](const auto& item) { return item.size[axis] * item.spacing[axis]; }));
    for (const auto& [label, found] : structures) {
      const double thickness = median_of(found, [&](const Structure& item) { return item.thickness[axis]; });
      thinnest[axis] = std::min(thinnest[axis], thickness);
    }
  }
  // Thick slices are stacked along D, whatever their plane: the kernels are fastest that way.
  const std::ptrdiff_t thick = std::ranges::max_element(native) - native.begin();
  if (native[thick] >= 2 * smallest(native)) {
    std::swap(plan.axes[0], plan.axes[thick]);
    for (Spacing* values : {&native, &extent, &thinnest}) std::swap((*values)[0], (*values)[thick]);
  }

  plan.spacing = plan_spacing(native, extent, thinnest);
  for (double& length : plan.spacing) length = tidy(length);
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
  return plan;
}

void check_plan_fits(const Plan& plan, const std::string& name, const Survey& survey) {
  const std::size_t channels = survey.cases[0].ranges.size();
  if (plan.channels.size() != channels) {
    fail("{}: is for {} channels, but the dataset has {}", name, plan.channels.size(), channels);
  }
  for (const std::int32_t label : survey.labels) {
    if (std::ranges::find(plan.classes, label, &PlanClass::label) == plan.classes.end()) {
      fail("{}: has no class for label {}, which the dataset's masks hold", name, label);
    }
  }
}

}  // namespace voxgrad::segment
