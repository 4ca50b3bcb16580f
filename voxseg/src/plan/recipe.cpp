#include "plan/recipe.hpp"

#include "voxels/axis_order.hpp"

namespace voxgrad::segment {
namespace {

/// Whether it nearly always lies on one side of its scan, along an axis of the standard orientation.
bool keeps_to_one_side(const std::vector<Structure>& found, int axis) {
  std::vector<float> places(found.size());
  std::ranges::transform(found, places.begin(), [&](const Structure& item) { return item.centre[axis]; });
  return percentile(places, 10) > 0.55 || percentile(places, 90) < 0.45;
}

}  // namespace

bool are_lesions(const Structures& structures) {
  return std::ranges::all_of(structures, [](const auto& entry) {
    std::vector<float> volumes(entry.second.size());
    std::ranges::transform(entry.second, volumes.begin(), &Structure::cubic_mm);
    return volumes.size() >= 5 && percentile(volumes, 75) >= 2 * percentile(volumes, 25);
  });
}

void plan_recipe(Plan& plan, const Structures& structures, bool has_lesions) {
  plan.muon_learning_rate = 0.02;
  plan.deep_supervision = 2;
  if (!has_lesions) return;

  // The next lesion will be unlike those that were drawn, so they are varied far more, and until the end.
  plan.augmentation = {.rotation = 30, .scale = 0.8, .intensity = 0.4, .share = 0.9, .final_share = 0.6};

  // Several classes may differ in nothing but their brightness, or their side.
  if (structures.size() != 1) return;
  plan.augmentation.structure_offset = 2;
  const auto has_side = [&](int axis) {
    return keeps_to_one_side(structures.begin()->second, axis_towards(standard_axes, plan.axes[axis]));
  };
  if (!has_side(1) && !has_side(2)) plan.augmentation.spin = 180;
}

}  // namespace voxgrad::segment
