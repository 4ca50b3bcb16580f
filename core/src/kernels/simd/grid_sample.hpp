// The loops of grid_sample. Each lane is one output voxel, which reads the eight corners of the cell that it falls in.
#pragma once
#include <array>
#include <cstdint>
#include <type_traits>

#include "for_floats.hpp"
#include "kernels/grid_sample.hpp"

namespace voxgrad::kernels::simd {

/// Output voxels in a block.
constexpr std::int64_t samples_per_block = 128;

template <class T>
using SampleRow = std::array<T, samples_per_block>;

/// Along one axis, the input voxels before (0) and after (1) each position of a block. A corner's offset is the sum of
/// three of these, and its weight is the product. A voxel outside the input has a weight and a slope of 0.
template <class T>
struct Neighbours {
  using Offset = std::conditional_t<sizeof(T) == 4, std::int32_t, std::int64_t>;  // as wide as a T, for gathers
  std::array<SampleRow<Offset>, 2> offset;
  std::array<SampleRow<T>, 2> weight;
  std::array<SampleRow<T>, 2> slope;  ///< d weight / d grid
};

/// For W, H and D.
template <class T>
using Cells = std::array<Neighbours<T>, 3>;

template <class T>
struct GridLoops {
  /// From one coordinate of the grid, on an axis of `size` voxels that lie `step` apart.
  void (*locate)(Sampling sampling, const T* coordinates, std::int64_t size, std::int64_t step, Neighbours<T>& found);
  /// y = the weighted sum of the corners, in one channel x.
  void (*sample)(const Cells<T>& cells, const T* x, T* y);
  /// Adds dy times the weights to the corners in one channel dx, but only to those whose offsets are in [begin, end).
  void (*scatter)(const Cells<T>& cells, const T* dy, std::int64_t begin, std::int64_t end, T* dx);
  /// Adds one channel's part to the gradients of the three coordinates.
  void (*add_grid_grad)(const Cells<T>& cells, const T* x, const T* dy, std::array<SampleRow<T>, 3>& dgrid);
};

ForFloats<GridLoops> grid_loops();

}  // namespace voxgrad::kernels::simd
