#include "last_axis.hpp"

#include <algorithm>
#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/last_axis.cpp"
#include <hwy/foreach_target.h>

#include "activations-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace voxgrad::kernels::simd::HWY_NAMESPACE {
namespace {

// The sum of the lanes of `term(tag, i)` over a row. A long row is added up in pieces, or its error would grow.
template <class T, class Term>
HWY_INLINE T sum_along(std::int64_t length, const Term& term) {
  constexpr std::int64_t piece = 32 * lanes<T>;
  const hn::ScalableTag<T> whole;
  double total = 0;
  for (std::int64_t first = 0; first < length; first += piece) {
    Vector<T> sums = hn::Zero(whole);
    T rest = 0;
    for_each_vector<T>(std::min(piece, length - first), [&](auto d, std::int64_t i) HWY_ATTR {
      if constexpr (std::is_same_v<decltype(d), hn::ScalableTag<T>>) {
        sums += term(d, first + i);
      } else {
        rest += hn::GetLane(hn::SumOfLanes(d, term(d, first + i)));
      }
    });
    total += hn::GetLane(hn::SumOfLanes(whole, sums)) + rest;
  }
  return static_cast<T>(total);
}

// The row fills at least one vector.
template <class T>
HWY_INLINE T largest_of(const T* x, std::int64_t length) {
  const hn::ScalableTag<T> d;
  Vector<T> largest = hn::LoadU(d, x + length - lanes<T>);
  for (std::int64_t i = 0; i + lanes<T> < length; i += lanes<T>) largest = hn::Max(largest, hn::LoadU(d, x + i));
  return hn::GetLane(hn::MaxOfLanes(d, largest));
}

template <class T>
HWY_FLATTEN void softmax(const DenseRows rows, const T* x, T* y, bool take_log) {
  for (std::int64_t r = 0; r < rows.count; ++r, x += rows.length, y += rows.length) {
    const T largest = largest_of(x, rows.length);
    const T sum = sum_along<T>(rows.length, [=](auto d, std::int64_t i) HWY_ATTR {
      // A logit of +infinity takes all of the probability, where the subtraction would give NaN.
      const auto logit = hn::LoadU(d, x + i);
      const auto lowered =
          hn::IfThenZeroElse(logit == hn::Set(d, std::numeric_limits<T>::infinity()), logit - hn::Set(d, largest));
      const auto power = exp_of_negative(lowered);
      hn::StoreU(take_log ? lowered : power, d, y + i);
      return power;
    });
    const T factor = take_log ? 1 : 1 / sum;
    const T shift = take_log ? -std::log(sum) : 0;
    for_each_vector<T>(rows.length, [=](auto d, std::int64_t i) HWY_ATTR {
      hn::StoreU(hn::MulAdd(hn::LoadU(d, y + i), hn::Set(d, factor), hn::Set(d, shift)), d, y + i);
    });
  }
}

// softmax: dx = y (dy - sum(y dy)).  log_softmax: dx = dy - e^y sum(dy).
template <class T>
HWY_FLATTEN void softmax_grad(const DenseRows rows, const T* y, const T* dy, T* dx, bool took_log) {
  for (std::int64_t r = 0; r < rows.count; ++r, y += rows.length, dy += rows.length, dx += rows.length) {
    const T sum = sum_along<T>(rows.length, [=](auto d, std::int64_t i) HWY_ATTR {
      return took_log ? hn::LoadU(d, dy + i) : hn::LoadU(d, dy + i) * hn::LoadU(d, y + i);
    });
    for_each_vector<T>(rows.length, [=](auto d, std::int64_t i) HWY_ATTR {
      const auto result = hn::LoadU(d, y + i);
      const auto given = hn::LoadU(d, dy + i);
      hn::StoreU(took_log ? given - exp_of_negative(result) * hn::Set(d, sum) : result * (given - hn::Set(d, sum)), d,
                 dx + i);
    });
  }
}

// Short loops over the rows let the processor overlap many, where one long loop would wait for each sum in turn.
template <class T>
HWY_FLATTEN void measure(const DenseRows rows, const T* x, T eps, RowStatistics<T>* statistics) {
  const auto length = static_cast<T>(rows.length);
  for (std::int64_t r = 0; r < rows.count; ++r) {
    const T* const row = x + r * rows.length;
    statistics[r].mean =
        sum_along<T>(rows.length, [=](auto d, std::int64_t i) HWY_ATTR { return hn::LoadU(d, row + i); }) / length;
  }
  for (std::int64_t r = 0; r < rows.count; ++r) {
    const T* const row = x + r * rows.length;
    const T squares = sum_along<T>(rows.length, [=, mean = statistics[r].mean](auto d, std::int64_t i) HWY_ATTR {
      const auto centred = hn::LoadU(d, row + i) - hn::Set(d, mean);
      return centred * centred;
    });
    statistics[r].scale = 1 / std::sqrt(squares / length + eps);
  }
}

// u = (x - mean) scale
template <class D, class T>
HWY_INLINE hn::Vec<D> standardized(D d, const T* x, const RowStatistics<T> row) {
  return (hn::LoadU(d, x) - hn::Set(d, row.mean)) * hn::Set(d, row.scale);
}

template <class T>
HWY_FLATTEN void normalize(const DenseRows rows, const T* x, const RowStatistics<T>* statistics, const T* weight,
                           const T* bias, T* y) {
  for (std::int64_t r = 0; r < rows.count; ++r, x += rows.length, y += rows.length) {
    for_each_vector<T>(rows.length, [=, row = statistics[r]](auto d, std::int64_t i) HWY_ATTR {
      hn::StoreU(hn::MulAdd(standardized(d, x + i, row), hn::LoadU(d, weight + i), hn::LoadU(d, bias + i)), d, y + i);
    });
  }
}

// With g = dy weight:  dx = scale (g - mean(g) - u mean(g u)).
template <class T>
HWY_FLATTEN void norm_input_grad(const DenseRows rows, const T* x, const RowStatistics<T>* statistics, const T* weight,
                                 const T* dy, T* dx) {
  const auto length = static_cast<T>(rows.length);
  for (std::int64_t r = 0; r < rows.count; ++r, x += rows.length, dy += rows.length, dx += rows.length) {
    const RowStatistics<T> row = statistics[r];
    const auto g = [=](auto d, std::int64_t i) HWY_ATTR { return hn::LoadU(d, dy + i) * hn::LoadU(d, weight + i); };
    const auto g_u = [=](auto d, std::int64_t i) HWY_ATTR { return g(d, i) * standardized(d, x + i, row); };
    const T mean_g = sum_along<T>(rows.length, g) / length;
    const T mean_g_u = sum_along<T>(rows.length, g_u) / length;
    for_each_vector<T>(rows.length, [=](auto d, std::int64_t i) HWY_ATTR {
      const auto rest = hn::NegMulAdd(standardized(d, x + i, row), hn::Set(d, mean_g_u), g(d, i) - hn::Set(d, mean_g));
      hn::StoreU(rest * hn::Set(d, row.scale), d, dx + i);
    });
  }
}

// dweight = sum(dy u) and dbias = sum(dy), over the rows.
template <class T>
HWY_FLATTEN void norm_weight_grads(const DenseRows rows, const T* x, const RowStatistics<T>* statistics, const T* dy,
                                   T* dweight, T* dbias) {
  for (std::int64_t r = 0; r < rows.count; ++r, x += rows.length, dy += rows.length) {
    for_each_vector<T>(rows.length, [=, row = statistics[r]](auto d, std::int64_t i) HWY_ATTR {
      const auto given = hn::LoadU(d, dy + i);
      hn::StoreU(hn::MulAdd(given, standardized(d, x + i, row), hn::LoadU(d, dweight + i)), d, dweight + i);
      hn::StoreU(given + hn::LoadU(d, dbias + i), d, dbias + i);
    });
  }
}

template <class T>
constexpr LastAxisLoops<T> loops_of = {softmax<T>,   softmax_grad<T>,    measure<T>,
                                       normalize<T>, norm_input_grad<T>, norm_weight_grads<T>};

}  // namespace
}  // namespace voxgrad::kernels::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

VOXGRAD_EXPORT_LOOPS(LastAxisLoops, last_axis_loops)
