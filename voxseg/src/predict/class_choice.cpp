// The rows of the grid are first mixed into one, a column at a time, which neighbouring voxels of the image share.
#include "predict/class_choice.hpp"

#include <algorithm>
#include <utility>

#include "kernels/scratch.hpp"
#include "partition.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "predict/class_choice.cpp"
#include <hwy/foreach_target.h>  // must come before highway.h

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace voxgrad::segment::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Floats = hn::Vec<hn::ScalableTag<float>>;
constexpr hn::ScalableTag<float> floats;
constexpr std::int64_t lanes = hn::MaxLanes(floats);

// A voxel's probabilities are padded with zeros to `width`, which is whole vectors.
struct Voxel {
  float* p;
  std::int64_t width;

  HWY_INLINE Floats load(std::int64_t c) const { return hn::LoadU(floats, p + c); }
  HWY_INLINE void store(std::int64_t c, Floats values) const { hn::StoreU(values, floats, p + c); }
};

// The vector at `first`, which may reach past the end of the sums.
HWY_INLINE Floats load_last(const Blended& blended, std::int64_t first) {
  if (first + lanes <= std::ssize(blended.sums)) return hn::LoadU(floats, &blended.sums[first]);
  std::array<float, lanes> rest = {};
  for (std::int64_t i = 0; i < lanes && first + i < std::ssize(blended.sums); ++i) rest[i] = blended.sums[first + i];
  return hn::LoadU(floats, rest.data());
}

HWY_INLINE void mix_column(const Blended& blended, const ImageRow& row, std::int64_t position, const Voxel column) {
  const std::int64_t last = column.width - lanes;
  const auto is_class = hn::FirstN(floats, blended.classes - last);
  bool is_first = true;
  for (const GridRow& source : row.around) {
    const std::int64_t voxel = source.offset + position;
    const float* const sums = &blended.sums[voxel * blended.classes];
    const Floats weight = hn::Set(floats, source.weight / blended.totals[voxel]);
    const auto add = [&](std::int64_t c, Floats values) HWY_ATTR {
      column.store(c, is_first ? weight * values : hn::MulAdd(weight, values, column.load(c)));
    };
    for (std::int64_t c = 0; c < last; c += lanes) add(c, hn::LoadU(floats, sums + c));
    add(last, hn::IfThenElseZero(is_class, load_last(blended, voxel * blended.classes + last)));
    is_first = false;
  }
}

// Interpolates between two columns, and returns the first of the likeliest classes, or 0 if they are NaN.
HWY_INLINE std::int64_t interpolate(const Voxel from, const Voxel to, float part, std::int64_t classes,
                                    const Voxel voxel) {
  const Floats none = hn::Set(floats, static_cast<float>(classes));
  Floats numbers = hn::Iota(floats, 0);
  Floats largest = hn::Zero(floats);  // in each lane, and the class that has it
  Floats leaders = none;
  for (std::int64_t c = 0; c < voxel.width; c += lanes, numbers += hn::Set(floats, lanes)) {
    const Floats p = hn::MulAdd(hn::Set(floats, part), to.load(c) - from.load(c), from.load(c));
    voxel.store(c, p);
    leaders = hn::IfThenElse(p > largest, numbers, leaders);
    largest = hn::Max(largest, p);
  }
  const Floats first =
      hn::MinOfLanes(floats, hn::IfThenElse(largest == hn::MaxOfLanes(floats, largest), leaders, none));
  const auto winner = static_cast<std::int64_t>(hn::GetLane(first));
  return winner < classes ? winner : 0;
}

// Adds each class that lost, unless it is haze, to its sum and its peak.
HWY_INLINE void tally_losers(const Voxel voxel, std::int64_t winner, const Voxel sums, const Voxel peaks) {
  Floats from_winner = hn::Iota(floats, 0) - hn::Set(floats, static_cast<float>(winner));
  for (std::int64_t c = 0; c < voxel.width; c += lanes, from_winner += hn::Set(floats, lanes)) {
    const auto counts = hn::AndNot(from_winner == hn::Zero(floats), voxel.load(c) >= hn::Set(floats, haze));
    const Floats p = hn::IfThenElseZero(counts, voxel.load(c));
    sums.store(c, sums.load(c) + p);
    peaks.store(c, hn::Max(peaks.load(c), p));
  }
}

void choose_in_vectors(const Blended& blended, const ImageRow& row, std::span<ClassTally> tallies) {
  const std::int64_t width = round_up(blended.classes, lanes);
  const auto memory = kernels::allocate_scratch<float>(5 * width);
  std::fill_n(memory.get(), 5 * width, 0.0F);
  const auto scratch = [&](std::int64_t k) { return Voxel{&memory[k * width], width}; };
  const Voxel voxel = scratch(2);
  const Voxel outside = scratch(3);
  const Voxel peaks = scratch(4);
  // A voxel lies between an even and an odd position, so each kind has a column, which is kept until it moves on.
  std::array<std::int64_t, 2> kept = {-1, -1};
  for (std::size_t i = 0; i < row.places.size(); ++i) {
    const auto [positions, part] = row.places[i];
    // Most voxels of most scans are background all around, and need no interpolation.
    bool is_background = row.probabilities == nullptr;
    for (const GridRow& source : row.around) {
      for (const std::int64_t position : positions)
        is_background = is_background && blended.is_background[source.offset + position] != 0;
    }
    row.classes[i] = 0;
    if (is_background) continue;

    std::array<Voxel, 2> columns;
    for (int side = 0; side < 2; ++side) {
      const std::int64_t position = positions[side];
      columns[side] = scratch(position & 1);
      if (std::exchange(kept[position & 1], position) != position) mix_column(blended, row, position, columns[side]);
    }
    const std::int64_t winner = interpolate(columns[0], columns[1], part, blended.classes, voxel);
    row.classes[i] = static_cast<std::int16_t>(winner);
    if (winner != 0) {
      ++tallies[winner].voxels;
      tallies[winner].inside += voxel.p[winner];
    }
    if (voxel.p[winner] >= haze) tally_losers(voxel, winner, outside, peaks);
    for (std::int64_t c = 0; row.probabilities != nullptr && c < blended.classes; ++c) {
      row.probabilities[c * row.class_step + i] = voxel.p[c];
    }
  }
  for (std::int64_t c = 1; c < blended.classes; ++c) {
    tallies[c].outside += outside.p[c];
    tallies[c].peak = std::max<double>(tallies[c].peak, peaks.p[c]);
  }
}

}  // namespace
}  // namespace voxgrad::segment::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxgrad::segment {

HWY_EXPORT(choose_in_vectors);
void choose_classes(const Blended& blended, const ImageRow& row, std::span<ClassTally> tallies) {
  HWY_DYNAMIC_DISPATCH(choose_in_vectors)(blended, row, tallies);
}

}  // namespace voxgrad::segment
#endif
