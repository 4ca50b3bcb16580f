#include "train/patches.hpp"

#include <algorithm>
#include <cmath>

#include "fail.hpp"
#include "train/augmentation.hpp"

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
    const CachedCase item(files_[i]);
    for (std::size_t index = 0; index < cases_with.size(); ++index) {
      if (!item.anchors(index).empty()) cases_with[index].push_back(i);
    }
  }
  for (std::int64_t index = 0; index < std::ssize(cases_with); ++index) {
    if (!cases_with[index].empty()) (index == 0 ? background_ : structures_).push_back({index, cases_with[index]});
  }
  if (structures_.empty()) fail("the training cases hold nothing but background, at the plan's spacing");
}

LabeledBatch PatchSampler::batch(std::int64_t number, double fraction) const {
  const Int3 size = plan_.patch_size;
  const std::int64_t channels = std::ssize(plan_.channels);
  Tensor images = empty({plan_.batch_size, channels, size.d, size.h, size.w});
  Tensor classes = empty({plan_.batch_size, size.d, size.h, size.w}, DType::Int16);
  for (std::int64_t n = 0; n < plan_.batch_size; ++n) {
    cut_patch(number * plan_.batch_size + n, fraction,
              {.size = size,
               .channels = channels,
               .image = images.data<float>() + n * channels * size.product(),
               .classes = classes.data<std::int16_t>() + n * size.product()});
  }
  return {.images = images, .labels = classes.to(DType::Int32)};
}

void PatchSampler::cut_patch(std::int64_t number, double fraction, const WarpTarget& target) const {
  Generator seeds(seed_);
  seeds.discard(number);
  Generator generator(seeds.next());

  // Patches on a structure come at an even pace, not by chance, so that no batch is all background. A class is drawn
  // before a case, so that a rare one is seen as often as any.
  const bool on_structure =
      std::floor((number + 1) * plan_.foreground_share) > std::floor(number * plan_.foreground_share);
  const Supply& supply = draw_from(on_structure || background_.empty() ? structures_ : background_, generator);
  const CachedCase item(files_[draw_from(supply.cases, generator)]);
  const WarpSource source = item.buffers();
  const Int3 anchor = voxel_at(draw_from(item.anchors(supply.index), generator), source.size);

  // The patch's centre shows the centre of its place in the volume, whatever the deformation.
  Warp warp = {.matrix = draw_deformation(plan_, fraction, generator)};
  for (int row = 0; row < 3; ++row) {
    warp.shift[row] =
        draw_start(anchor[row], source.size[row], target.size[row], generator) + (target.size[row] - 1) / 2.0;
    for (int column = 0; column < 3; ++column)
      warp.shift[row] -= warp.matrix[row][column] * (target.size[column] - 1) / 2;
  }
  warp_case(source, warp, target);

  for (std::int64_t c = 0; c < target.channels; ++c) {
    // Absolute units vary less from scan to scan.
    const double strength = plan_.augmentation.intensity * (plan_.channels[c].is_absolute() ? 0.5 : 1);
    disturb_intensities(std::span(target.image + c * target.size.product(), target.size.product()), strength,
                        generator);
  }
}

}  // namespace voxgrad::segment
