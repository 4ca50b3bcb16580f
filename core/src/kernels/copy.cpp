#include "kernels/copy.hpp"

#include <atomic>
#include <cmath>
#include <limits>

#include "kernels/dispatch.hpp"
#include "kernels/half_tensors.hpp"
#include "kernels/reduce.hpp"
#include "kernels/runs.hpp"
#include "kernels/simd/rows.hpp"
#include "layout.hpp"

namespace voxgrad::kernels {
namespace {

template <class To, class From>
To convert(From value) {
  if constexpr (std::is_same_v<To, From> || std::is_floating_point_v<To> || std::is_same_v<To, bool>) {
    return static_cast<To>(value);
  } else {  // a plain cast would be undefined outside To's range
    const double wide = value;
    using Limits = std::numeric_limits<To>;
    return std::isnan(wide) ? To{0} : static_cast<To>(std::clamp<double>(wide, Limits::min(), Limits::max()));
  }
}

template <class To, class From>
void copy_run(void* destination, const void* source, const Runs<2>::Offsets& at, const Runs<2>::Offsets& steps,
              std::int64_t length) {
  To* const to = static_cast<To*>(destination) + at[0];
  const From* const from = static_cast<const From*>(source) + at[1];
  const auto [to_step, from_step] = steps;
  if (to_step == 1 && from_step == 0) {
    std::fill_n(to, length, convert<To>(*from));
  } else if (to_step == 1 && from_step == 1) {
    for (std::int64_t i = 0; i < length; ++i) to[i] = convert<To>(from[i]);
  } else {
    for (std::int64_t i = 0; i < length; ++i) to[i * to_step] = convert<To>(from[i * from_step]);
  }
}

/// Calls `loop(rows, y, y_step)` on the floats of `source` and their places in `destination`, whose runs have step 1.
template <class T, class Loop>
void for_each_stack(const Runs<2>& runs, const Tensor& destination, const Tensor& source, const Loop& loop) {
  T* const to = elements_to_write<T>(destination);
  const T* const from = elements_of<T>(source);
  parallel_for(runs.tasks(), [&](std::int64_t task) {
    runs.for_each_stack_in(task, [&](const Runs<2>::Offsets& at, std::int64_t count, std::int64_t length) {
      loop({from + at[1], count, length, runs.stack_steps()[1], runs.steps()[1]}, to + at[0], runs.stack_steps()[0]);
    });
  });
}

/// From channels-last to contiguous, say. Going through the destination in order would read one float of each cache
/// line of the source, again and again. So if the source has short runs that are the destination's long ones turned
/// over, this goes through the source instead, and returns true.
template <class T>
bool copy_transposed(const Tensor& destination, const Tensor& source) {
  const Runs<2> runs({source, destination});
  if (runs.steps()[0] != 1 || runs.stack_steps()[1] != 1 || runs.stack_steps()[0] > runs.steps()[1]) return false;
  T* const to = elements_to_write<T>(destination);
  const T* const from = elements_of<T>(source);
  const auto copy_rows = simd::row_loops_of<T>().copy;
  parallel_for(runs.tasks(), [&](std::int64_t task) {
    runs.for_each_stack_in(task, [&](const Runs<2>::Offsets& at, std::int64_t count, std::int64_t length) {
      copy_rows({from + at[0], length, count, 1, runs.stack_steps()[0]}, to + at[1], runs.steps()[1]);
    });
  });
  return true;
}

}  // namespace

void copy(const Tensor& destination, const Tensor& source) {
  if (is_half(destination.dtype()) || is_half(source.dtype())) return copy_half(destination, source);
  const Runs<2> runs({destination, source});
  if (is_floating_point(source.dtype()) && destination.dtype() == source.dtype() && runs.steps()[0] == 1) {
    return with_float_type(source.dtype(), [&]<class T>() {
      if (runs.steps()[1] > 1 && copy_transposed<T>(destination, source)) return;
      for_each_stack<T>(runs, destination, source, std::get<simd::RowLoops<T>>(simd::row_loops()).copy);
    });
  }
  void* to = nullptr;
  const void* from = nullptr;
  const auto run = with_any_type(destination.dtype(), [&]<class To>() {
    to = elements_to_write<To>(destination);
    return with_any_type(source.dtype(), [&]<class From>() {
      from = elements_of<From>(source);
      if constexpr (std::is_arithmetic_v<To> && std::is_arithmetic_v<From>) return &copy_run<To, From>;
      return &copy_run<float, float>;  // never used: the half types have been dealt with
    });
  });
  runs.for_each([&](const Runs<2>::Offsets& at, std::int64_t length) { run(to, from, at, runs.steps(), length); });
}

Tensor dense_in(const Tensor& x, const Shape& order, DType dtype) {
  if (x.dtype() == dtype && is_dense(x, order)) return x;
  Tensor dense = empty_in_order(x.shape(), order, dtype);
  copy(dense, x);
  return dense;
}

// These two serve the few numbers that a kernel has for each channel, where a plain loop is quickest.
std::vector<double> values_of(const Tensor& x) {
  const DType dtype = x.dtype() == DType::Float32 ? x.dtype() : DType::Float64;
  const Tensor dense = x.dtype() == dtype && x.is_contiguous() ? x : dense_in(x, logical_order(x.dim()), dtype);
  if (dense.dtype() == DType::Float32) return {elements_of<float>(dense), elements_of<float>(dense) + x.numel()};
  return {elements_of<double>(dense), elements_of<double>(dense) + x.numel()};
}

Tensor tensor_of(const std::vector<double>& values, const Shape& shape, DType dtype) {
  const Shape order = logical_order(std::ssize(shape));
  const Tensor result = empty_in_order(shape, order, dtype == DType::Float32 ? dtype : DType::Float64);
  with_float_type(result.dtype(), [&]<class T>() { std::ranges::copy(values, elements_to_write<T>(result)); });
  return dense_in(result, order, dtype);
}

void add_into(const Tensor& destination, const Tensor& source) {
  if (is_half(destination.dtype())) return add_half_into(destination, source);
  const Runs<2> runs({destination, source});
  const std::int64_t to_step = runs.steps()[0];
  const std::int64_t from_step = runs.steps()[1];
  // The source's runs are the destination's turned over. Transposing them in vectors repays a second pass.
  if (to_step == 1 && from_step > 1 && runs.stack_steps()[1] == 1)
    return add_into(destination, dense_in(source, memory_order(destination), source.dtype()));
  with_float_type(source.dtype(), [&]<class T>() {
    if (to_step == 1 && from_step == 1) {
      const auto fold_into = std::get<simd::RowLoops<T>>(simd::row_loops()).fold_into;
      return for_each_stack<T>(runs, destination, source, [&](const simd::Rows<T>& rows, T* y, std::int64_t y_step) {
        fold_into(Fold::Sum, rows, y, y_step);
      });
    }
    T* const sums = elements_to_write<T>(destination);
    const T* const parts = elements_of<T>(source);
    runs.for_each([&](const Runs<2>::Offsets& at, std::int64_t length) {
      for (std::int64_t i = 0; i < length; ++i) sums[at[0] + i * to_step] += parts[at[1] + i * from_step];
    });
  });
}

Tensor sum_to(const Tensor& x, const Shape& shape) {
  if (x.shape() == shape) return x;
  const std::int64_t added = x.dim() - std::ssize(shape);
  Shape aligned = shape;
  aligned.insert(aligned.begin(), added, 1);
  const Tensor sums = reduce(Fold::Sum, x, aligned);
  return as_strided(sums, shape, Shape(sums.strides().begin() + added, sums.strides().end()));
}

bool all_finite(const Tensor& x) {
  if (!is_floating_point(x.dtype())) return true;
  if (is_half(x.dtype())) return all_finite(widened(x));
  std::atomic<bool> finite = true;
  const Runs<1> runs({x});
  with_float_type(x.dtype(), [&]<class T>() {
    const T* const values = elements_of<T>(x);
    runs.for_each([&](const Runs<1>::Offsets& at, std::int64_t length) {
      bool all = true;
      for (std::int64_t i = 0; i < length; ++i) all &= std::isfinite(values[at[0] + i * runs.steps()[0]]);
      if (!all) finite = false;
    });
  });
  return finite;
}

}  // namespace voxgrad::kernels
