#include "kernels/copy.hpp"

#include <atomic>
#include <cmath>
#include <limits>

#include "kernels/dispatch.hpp"
#include "kernels/runs.hpp"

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

/// Adds one task's runs of x into `sums`, whose step is 0 along the axes that are summed.
template <class T>
void add_runs(const Runs<2>& runs, std::int64_t task, const T* x, double* sums) {
  const std::int64_t x_step = runs.steps()[0];
  const std::int64_t sum_step = runs.steps()[1];
  runs.for_each_in(task, [&](const Runs<2>::Offsets& at, std::int64_t length) {
    const T* const from = x + at[0];
    double* const to = sums + at[1];
    std::int64_t i = 0;
    if (x_step == 1 && sum_step == 1) {
      for (; i < length; ++i) to[i] += from[i];
    } else if (x_step == 1 && sum_step == 0) {
      std::array<double, 4> parts = {};  // independent sums, so that the additions overlap
      for (; i + 4 <= length; i += 4) {
        for (int j = 0; j < 4; ++j) parts[j] += from[i + j];
      }
      *to += (parts[0] + parts[1]) + (parts[2] + parts[3]);
    }
    for (; i < length; ++i) to[i * sum_step] += from[i * x_step];
  });
}

/// With few sums, each task keeps its own, and they are added up in order.
template <class T>
void sum_by_parts(const Tensor& x, Tensor sums) {
  const Runs<2> runs({x, broadcast_view("sum", sums, x.shape())});
  const std::int64_t count = sums.numel();
  std::vector<double> parts(runs.tasks() * count);
  const T* const values = x.strided_data<T>();
  parallel_for(runs.tasks(), [&](std::int64_t task) { add_runs(runs, task, values, &parts[task * count]); });
  double* const total = sums.strided_data<double>();
  for (std::int64_t task = 0; task < runs.tasks(); ++task) {
    for (std::int64_t i = 0; i < count; ++i) total[i] += parts[task * count + i];
  }
}

/// With many sums, tasks take slices along the outermost long axis that is kept.
template <class T>
void sum_by_slices(const Tensor& x, const Tensor& sums) {
  const Shape order = memory_order(x);
  auto kept = std::ranges::find_if(order, [&](std::int64_t axis) { return sums.size(axis) >= 8; });
  if (kept == order.end()) kept = std::ranges::find_if(order, [&](std::int64_t axis) { return sums.size(axis) > 1; });
  const std::int64_t axis = *kept;
  const std::int64_t length = divide_up(x.size(axis), std::min<std::int64_t>(x.size(axis), 16));
  parallel_for(divide_up(x.size(axis), length), [&](std::int64_t slice) {
    Shape shape = x.shape();
    shape[axis] = std::min(length, x.size(axis) - slice * length);
    const Tensor from = as_strided(x, shape, x.strides(), slice * length * x.strides()[axis]);
    Tensor to = as_strided(sums, shape, broadcast_view("sum", sums, x.shape()).strides(),
                           slice * length * sums.strides()[axis]);
    const Runs<2> runs({from, to});
    double* const totals = to.strided_data<double>();
    for (std::int64_t task = 0; task < runs.tasks(); ++task) add_runs(runs, task, from.strided_data<T>(), totals);
  });
}

}  // namespace

void copy(Tensor destination, const Tensor& source) {
  void* to = nullptr;
  const void* from = nullptr;
  const auto run = with_any_type(destination.dtype(), [&]<class To>() {
    to = destination.strided_data<To>();
    return with_any_type(source.dtype(), [&]<class From>() {
      from = source.strided_data<From>();
      return &copy_run<To, From>;
    });
  });
  const Runs<2> runs({destination, source});
  runs.for_each([&](const Runs<2>::Offsets& at, std::int64_t length) { run(to, from, at, runs.steps(), length); });
}

void add_into(Tensor destination, const Tensor& source) {
  const Runs<2> runs({destination, source});
  const std::int64_t to_step = runs.steps()[0];
  const std::int64_t from_step = runs.steps()[1];
  with_float_type(source.dtype(), [&]<class T>() {
    T* const sums = destination.strided_data<T>();
    const T* const parts = source.strided_data<T>();
    runs.for_each([&](const Runs<2>::Offsets& at, std::int64_t length) {
      T* const to = sums + at[0];
      const T* const from = parts + at[1];
      if (to_step == 1 && from_step == 1) {
        for (std::int64_t i = 0; i < length; ++i) to[i] += from[i];
      } else {
        for (std::int64_t i = 0; i < length; ++i) to[i * to_step] += from[i * from_step];
      }
    });
  });
}

Tensor sum_to(const Tensor& x, const Shape& shape) {
  if (x.shape() == shape) return x;
  constexpr std::int64_t few = 2048;  // each task's sums then stay in the L1 cache
  const std::int64_t added = x.dim() - std::ssize(shape);
  Shape aligned = shape;
  aligned.insert(aligned.begin(), added, 1);

  const Tensor result = empty_in_order(aligned, memory_order(x), x.dtype());
  const Tensor sums = empty_in_order(aligned, memory_order(x), DType::Float64).fill_(0);
  with_float_type(x.dtype(), [&]<class T>() {
    if (x.numel() > 0) sums.numel() <= few ? sum_by_parts<T>(x, sums) : sum_by_slices<T>(x, sums);
  });
  copy(result, sums);
  return as_strided(result, shape, Shape(result.strides().begin() + added, result.strides().end()));
}

bool all_finite(const Tensor& x) {
  if (!is_floating_point(x.dtype())) return true;
  std::atomic<bool> finite = true;
  const Runs<1> runs({x});
  with_float_type(x.dtype(), [&]<class T>() {
    const T* const values = x.strided_data<T>();
    runs.for_each([&](const Runs<1>::Offsets& at, std::int64_t length) {
      bool all = true;
      for (std::int64_t i = 0; i < length; ++i) all &= std::isfinite(values[at[0] + i * runs.steps()[0]]);
      if (!all) finite = false;
    });
  });
  return finite;
}

}  // namespace voxgrad::kernels
