// Choosing the classes of one row of the image. A whole-body scan has a hundred classes at each of a hundred million
// voxels, so this loop runs in SIMD, with a class in each lane.
#pragma once
#include <array>
#include <cstdint>
#include <span>

#include "predict/class_map.hpp"

namespace voxgrad::segment {

/// Probabilities below this are left out of a class's `outside`, or the size of the background would decide it.
constexpr float haze = 0.05;

/// A voxel of the image lies between two of the network's grid, `part` of the way from the first.
struct Between {
  std::array<std::int64_t, 2> positions;
  float part;
};

/// The voxels of a box of the network's grid. A class's probability is its sum divided by the voxel's total.
struct Blended {
  std::int64_t classes = 0;
  std::span<const float> sums = {};  ///< the classes of each voxel in turn
  std::span<const float> totals = {};
  std::span<const std::uint8_t> is_background = {};  ///< beyond doubt: no other class reaches `haze`
};

/// A row of the grid, and its weight in a row of the image.
struct GridRow {
  std::int64_t offset = 0;  ///< the number that the voxel at position 0 would have
  float weight = 0;
};

struct ImageRow {
  std::span<const GridRow> around = {};  ///< the one to four rows that it lies between
  std::span<const Between> places = {};  ///< of its voxels along those

  std::int16_t* classes = nullptr;
  float* probabilities = nullptr;  ///< class 0's, or null if they are not wanted
  std::int64_t class_step = 0;     ///< from there to the next class's
};

/// Fills in the row, and adds to each class's tally.
void choose_classes(const Blended& blended, const ImageRow& row, std::span<ClassTally> tallies);

}  // namespace voxgrad::segment
