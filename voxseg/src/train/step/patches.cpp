#include "train/step/patches.hpp"

#include <algorithm>
#include <cmath>
#include <voxgrad/spatial_transforms.hpp>

#include "datasets/sample_file.hpp"
#include "fail.hpp"
#include "train/step/augmentation.hpp"

namespace voxgrad::segment {
namespace {

/// Where a patch starts along one axis, so that it holds the anchor. It may overhang the volume a little, so that even
/// a volume of just its size is seen at different shifts.
std::int64_t draw_start(std::int64_t anchor, std::int64_t size, std::int64_t patch, Generator& generator) {
  const std::int64_t overhang = patch / 12;
  const std::int64_t lowest = std::min<std::int64_t>(0, size - patch) - overhang;
  const std::int64_t highest = std::max<std::int64_t>(0, size - patch) + overhang;
  const std::int64_t margin = patch / 8;
  const std::int64_t low = std::clamp(anchor - (patch - 1 - margin), lowest, highest);
  const std::int64_t high = std::clamp(anchor - margin, lowest, highest);
  return low + generator.below(high - low + 1);
}

template <class Items>
const auto& draw_from(const Items& items, Generator& generator) {
  return items[generator.below(std::ssize(items))];
}

}  // namespace

PatchSampler::PatchSampler(Plan plan, std::vector<Path> files, std::uint64_t seed)
    : plan_(std::move(plan)), files_(std::move(files)), seed_(seed) {
  std::vector<std::vector<std::size_t>> cases_with(plan_.classes.size());
  for (std::size_t i = 0; i < files_.size(); ++i) {
    const SampleFile file(files_[i]);
    for (const IndexedLabel& entry : file.label_index().labels) {
      if (entry.label != ignored_class) cases_with[entry.label].push_back(i);
    }
  }
  for (std::int64_t index = 0; index < std::ssize(cases_with); ++index) {
    if (!cases_with[index].empty()) (index == 0 ? background_ : structures_).push_back({index, cases_with[index]});
  }
  if (structures_.empty()) fail("the training cases hold nothing but background, at the plan's spacing");
}

LabeledBatch PatchSampler::batch(std::int64_t number, double fraction) const {
  std::vector<Sample> patches(plan_.batch_size);
  for (std::int64_t n = 0; n < plan_.batch_size; ++n) patches[n] = cut_patch(number * plan_.batch_size + n, fraction);
  return collate(patches);
}

Sample PatchSampler::cut_patch(std::int64_t number, double fraction) const {
  Generator seeds(seed_);
  seeds.discard(number);
  Generator generator(seeds.next());

  // Patches on a structure come at an even pace, not by chance, so that no batch is all background. A class is drawn
  // before a case, so that a rare one is seen as often as any.
  const bool on_structure =
      std::floor((number + 1) * plan_.foreground_share) > std::floor(number * plan_.foreground_share);
  const Supply& supply = draw_from(on_structure || background_.empty() ? structures_ : background_, generator);
  const SampleFile file(files_[draw_from(supply.cases, generator)]);
  const Int3 size = spatial_size(file.shape());
  const IndexedLabel& voxels = *std::ranges::find(file.label_index().labels, supply.index, &IndexedLabel::label);
  const Int3 anchor = voxel_at(draw_from(voxels.anchors, generator), size);

  // The patch's centre shows the centre of its place in the volume, whatever the deformation.
  const Int3 patch = plan_.patch_size;
  const Matrix deformation = draw_deformation(plan_, fraction, generator);
  Affine to_case = identity_affine;
  for (int row = 0; row < 3; ++row) {
    to_case[row][3] = draw_start(anchor[row], size[row], patch[row], generator) + (patch[row] - 1) / 2.0;
    for (int column = 0; column < 3; ++column) {
      to_case[row][column] = deformation[row][column];
      to_case[row][3] -= deformation[row][column] * (patch[column] - 1) / 2;
    }
  }
  const AffineResample cut(to_case, {.spatial_size = patch, .label_mode = LabelMode::Vote});
  return file.get({cut, random_intensities(plan_)}, generator);
}

}  // namespace voxgrad::segment
