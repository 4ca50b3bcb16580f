#include "kernels/index.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "kernels/dispatch.hpp"
#include "kernels/runs.hpp"
#include "layout.hpp"

namespace voxgrad::kernels {
namespace {

// The first element of each line along `axis`, for the lines that a tensor of this shape has.
Tensor line_starts(const Tensor& x, Shape shape, std::int64_t axis) {
  shape[axis] = 1;
  return as_strided(x, std::move(shape), x.strides());
}

}  // namespace

Tensor gather(const Tensor& x, std::int64_t axis, const Tensor& index) {
  Tensor y = empty_in_order(index.shape(), memory_order(x), x.dtype());
  const std::int64_t x_step = x.strides()[axis];
  const Runs<3> runs({y, index, broadcast_view("gather", line_starts(x, y.shape(), axis), y.shape())});
  const auto* const places = elements_of<std::int32_t>(index);
  with_float_type(x.dtype(), [&]<class T>() {
    const T* const from = elements_of<T>(x);
    T* const to = elements_to_write<T>(y);
    runs.for_each([&, step = runs.steps()](const Runs<3>::Offsets& at, std::int64_t length) {
      for (std::int64_t i = 0; i < length; ++i) {
        to[at[0] + i * step[0]] = from[at[2] + i * step[2] + places[at[1] + i * step[1]] * x_step];
      }
    });
  });
  return y;
}

// Each line belongs to one task, so threads never add to the same element.
void scatter_add(const Tensor& y, std::int64_t axis, const Tensor& index, const Tensor& source) {
  const Shape& shape = index.shape();
  const Runs<3> runs({line_starts(y, shape, axis), line_starts(index, shape, axis), line_starts(source, shape, axis)});
  const Runs<3>::Offsets along = {y.strides()[axis], index.strides()[axis], source.strides()[axis]};
  const auto* const places = elements_of<std::int32_t>(index);
  with_float_type(y.dtype(), [&]<class T>() {
    const T* const from = elements_of<T>(source);
    T* const to = elements_to_write<T>(y);
    runs.for_each([&, step = runs.steps()](const Runs<3>::Offsets& at, std::int64_t lines) {
      for (std::int64_t k = 0; k < shape[axis]; ++k) {
        for (std::int64_t i = 0; i < lines; ++i) {
          const std::int64_t place = places[at[1] + i * step[1] + k * along[1]];
          to[at[0] + i * step[0] + place * along[0]] += from[at[2] + i * step[2] + k * along[2]];
        }
      }
    });
  });
}

void cumsum_in_place(const Tensor& x, std::int64_t axis) {
  const Runs<1> runs({line_starts(x, x.shape(), axis)});
  const std::int64_t size = x.size(axis);
  const std::int64_t along = x.strides()[axis];
  auto* const values = elements_to_write<double>(x);
  runs.for_each([&, step = runs.steps()[0]](const Runs<1>::Offsets& at, std::int64_t lines) {
    for (std::int64_t k = 1; k < size; ++k) {
      double* const row = values + at[0] + k * along;
      for (std::int64_t i = 0; i < lines; ++i) row[i * step] += row[i * step - along];
    }
  });
}

Tensor top_indices(const Tensor& x, std::int64_t axis, std::int64_t k, bool largest) {
  Shape shape = x.shape();
  shape[axis] = k;
  Tensor index = empty_in_order(shape, memory_order(x), DType::Int32);
  if (k == 0) return index;
  const Runs<2> runs({line_starts(index, shape, axis), line_starts(x, shape, axis)});
  const std::int64_t x_step = x.strides()[axis];
  const std::int64_t index_step = index.strides()[axis];
  const auto* const values = elements_of<double>(x);
  auto* const places = elements_to_write<std::int32_t>(index);
  runs.for_each([&, step = runs.steps()](const Runs<2>::Offsets& at, std::int64_t lines) {
    std::vector<std::int32_t> order(x.size(axis));
    for (std::int64_t i = 0; i < lines; ++i) {
      const double* const line = values + at[1] + i * step[1];
      const auto comes_first = [&](std::int32_t a, std::int32_t b) {
        const double above = line[(largest ? a : b) * x_step];
        const double below = line[(largest ? b : a) * x_step];
        if (above == below || (std::isnan(above) && std::isnan(below))) return a < b;
        return above > below || std::isnan(above);
      };
      std::iota(order.begin(), order.end(), 0);
      std::partial_sort(order.begin(), order.begin() + k, order.end(), comes_first);
      for (std::int64_t j = 0; j < k; ++j) places[at[0] + i * step[0] + j * index_step] = order[j];
    }
  });
  return index;
}

}  // namespace voxgrad::kernels
