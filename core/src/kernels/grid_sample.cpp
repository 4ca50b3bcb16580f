// The output's voxels are taken in blocks. For each block, the cells that its positions fall in are found once, and
// then serve all channels.
#include "kernels/grid_sample.hpp"

#include <algorithm>
#include <voxgrad/parallel.hpp>

#include "kernels/dispatch.hpp"
#include "kernels/runs.hpp"
#include "kernels/simd/grid_sample.hpp"
#include "layout.hpp"

namespace voxgrad::kernels {
namespace {

using simd::SampleRow;
using simd::samples_per_block;

constexpr std::int64_t voxels_per_task = 32 * samples_per_block;

template <class T>
struct Sampler {
  Sampler(const Sampling& settings, const Shape& x_shape, const Tensor& positions)
      : sampling(settings),
        samples(x_shape[0]),
        channels(x_shape[1]),
        size(x_shape[2], x_shape[3], x_shape[4]),
        outputs(positions.size(2) * positions.size(3) * positions.size(4)),
        grid(elements_of<T>(positions)) {}

  std::int64_t count_from(std::int64_t first) const { return std::min(samples_per_block, outputs - first); }

  // A block of one plane of the grid or of dy, filled up with zeros.
  SampleRow<T> load(const T* planes, std::int64_t plane, std::int64_t first) const {
    SampleRow<T> row;
    std::fill(std::copy_n(planes + plane * outputs + first, count_from(first), row.begin()), row.end(), T(0));
    return row;
  }
  void store(const SampleRow<T>& row, T* planes, std::int64_t plane, std::int64_t first) const {
    std::copy_n(row.begin(), count_from(first), planes + plane * outputs + first);
  }

  // Axis 0 is W, as in the grid.
  void locate(std::int64_t n, std::int64_t first, std::int64_t axis, simd::Cells<T>& cells) const {
    const std::int64_t step = axis == 0 ? 1 : axis == 1 ? size.w : size.w * size.h;
    loops.locate(sampling, load(grid, 3 * n + axis, first).data(), size[2 - axis], step, cells[axis]);
  }

  // Calls `body(n, first, cells)` for each block of each sample, on all threads.
  template <class Body>
  void for_each_block(const Body& body) const {
    const std::int64_t parts = divide_up(outputs, voxels_per_task);
    parallel_for(samples * parts, [&](std::int64_t task) {
      simd::Cells<T> cells;
      const std::int64_t begin = task % parts * voxels_per_task;
      for (std::int64_t first = begin; first < std::min(outputs, begin + voxels_per_task); first += samples_per_block) {
        for (std::int64_t axis = 0; axis < 3; ++axis) locate(task / parts, first, axis, cells);
        body(task / parts, first, cells);
      }
    });
  }

  Sampling sampling;
  std::int64_t samples;
  std::int64_t channels;
  Int3 size;             // of the input
  std::int64_t outputs;  // voxels in one channel of the output
  const T* grid;
  simd::GridLoops<T> loops = std::get<simd::GridLoops<T>>(simd::grid_loops());
};

// Any output may add to any input voxel. So each task owns some slices of dx, goes through all outputs in order, and
// adds only to its own slices. Every voxel then gets its terms in the same order, however the slices are shared out.
template <class T>
void input_grad(const Sampler<T>& sampler, const T* dy, T* dx) {
  const std::int64_t slice = sampler.size.h * sampler.size.w;
  const std::int64_t parts = std::min(sampler.size.d, divide_up(get_num_threads(), sampler.samples));
  parallel_for(sampler.samples * parts, [&](std::int64_t task) {
    const std::int64_t n = task / parts;
    const std::int64_t begin = task % parts * sampler.size.d / parts * slice;
    const std::int64_t end = (task % parts + 1) * sampler.size.d / parts * slice;
    simd::Cells<T> cells;
    for (std::int64_t first = 0; first < sampler.outputs; first += samples_per_block) {
      sampler.locate(n, first, 2, cells);
      const auto is_own = [&](std::int64_t offset) { return offset >= begin && offset < end; };
      if (std::ranges::none_of(cells[2].offset[0], is_own) && std::ranges::none_of(cells[2].offset[1], is_own))
        continue;
      sampler.locate(n, first, 0, cells);
      sampler.locate(n, first, 1, cells);
      for (std::int64_t plane = n * sampler.channels; plane < (n + 1) * sampler.channels; ++plane) {
        sampler.loops.scatter(cells, sampler.load(dy, plane, first).data(), begin, end,
                              dx + plane * sampler.size.product());
      }
    }
  });
}

}  // namespace

Tensor grid_sample(const Sampling& sampling, const Tensor& x, const Tensor& grid) {
  Tensor y = empty({x.size(0), x.size(1), grid.size(2), grid.size(3), grid.size(4)}, x.dtype());
  with_float_type(x.dtype(), [&]<class T>() {
    const Sampler<T> sampler(sampling, x.shape(), grid);
    const T* const input = elements_of<T>(x);
    T* const output = elements_to_write<T>(y);
    sampler.for_each_block([&](std::int64_t n, std::int64_t first, const simd::Cells<T>& cells) {
      SampleRow<T> row;
      for (std::int64_t plane = n * sampler.channels; plane < (n + 1) * sampler.channels; ++plane) {
        sampler.loops.sample(cells, input + plane * sampler.size.product(), row.data());
        sampler.store(row, output, plane, first);
      }
    });
  });
  return y;
}

Tensor grid_sample_input_grad(const Sampling& sampling, const Shape& x_shape, const Tensor& grid, const Tensor& dy) {
  Tensor dx = zeros(x_shape, dy.dtype());
  if (dx.numel() == 0) return dx;
  with_float_type(dy.dtype(), [&]<class T>() {
    input_grad(Sampler<T>(sampling, x_shape, grid), elements_of<T>(dy), elements_to_write<T>(dx));
  });
  return dx;
}

Tensor grid_sample_grid_grad(const Sampling& sampling, const Tensor& x, const Tensor& grid, const Tensor& dy) {
  Tensor dgrid = empty(grid.shape(), grid.dtype());
  with_float_type(x.dtype(), [&]<class T>() {
    const Sampler<T> sampler(sampling, x.shape(), grid);
    const T* const input = elements_of<T>(x);
    const T* const arriving = elements_of<T>(dy);
    T* const output = elements_to_write<T>(dgrid);
    sampler.for_each_block([&](std::int64_t n, std::int64_t first, const simd::Cells<T>& cells) {
      std::array<SampleRow<T>, 3> sums = {};
      for (std::int64_t plane = n * sampler.channels; plane < (n + 1) * sampler.channels; ++plane) {
        sampler.loops.add_grid_grad(cells, input + plane * sampler.size.product(),
                                    sampler.load(arriving, plane, first).data(), sums);
      }
      for (std::int64_t axis = 0; axis < 3; ++axis) sampler.store(sums[axis], output, 3 * n + axis, first);
    });
  });
  return dgrid;
}

}  // namespace voxgrad::kernels
