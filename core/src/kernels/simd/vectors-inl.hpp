// What the SIMD loops add to Highway. The guard toggles, as Highway's own do, so that each target gets its own copy.
#if defined(VOXGRAD_VECTORS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef VOXGRAD_VECTORS_INL
#undef VOXGRAD_VECTORS_INL
#else
#define VOXGRAD_VECTORS_INL
#endif

#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>

#include <algorithm>
#include <cstdint>
#include <limits>

#include "partition.hpp"

HWY_BEFORE_NAMESPACE();
namespace voxgrad::kernels::simd::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <class T>
using Vector = hn::Vec<hn::ScalableTag<T>>;

template <class T>
constexpr std::int64_t lanes = hn::MaxLanes(hn::ScalableTag<T>());

/// Covers [0, count) with calls of `body(tag, i)`: whole vectors, then narrower ones, and nothing past the end.
template <class T, class Body>
HWY_INLINE void for_each_vector(std::int64_t count, const Body& body) {
  std::int64_t i = 0;
  for (; i + lanes<T> <= count; i += lanes<T>) body(hn::ScalableTag<T>(), i);
  if constexpr (lanes < T >> 4) {
    for (; i + 4 <= count; i += 4) body(hn::CappedTag<T, 4>(), i);
  }
  for (; i < count; ++i) body(hn::CappedTag<T, 1>(), i);
}

/// A good `step` for `for_each_in_streams`: a few cache lines.
constexpr std::int64_t stream_piece = 256;

/// Intel's cores get more from memory if they fetch ahead in several places at once. AMD's are fastest with one.
inline std::int64_t fastest_streams() {
#if HWY_ARCH_X86
  if (__builtin_cpu_is("intel")) return 8;
#endif
  return 1;
}

/// The streams decide the order in which a sum is added up, so there one number has to serve all processors.
constexpr std::int64_t streams_of_a_sum = 2;

/// Covers [0, count) with calls of `body(first, length)`, for pieces of `step` elements, of which the last may be
/// shorter. It takes them in turn from at most `streams` parts of the range. The parts are an odd number of pieces
/// long, to fall into different cache sets.
template <class Body>
HWY_INLINE void for_each_in_streams(std::int64_t count, std::int64_t step, std::int64_t streams, const Body& body) {
  const std::int64_t part = (divide_up(count, step * streams) | 1) * step;
  for (std::int64_t start = 0; start < part; start += step) {
    for (std::int64_t first = start; first < count; first += part) body(first, std::min(step, count - first));
  }
}

/// `value` in each lane of a vector of `like`'s type.
template <class V>
HWY_INLINE V splat(V /*like*/, double value) {
  return hn::Set(hn::DFromV<V>(), static_cast<hn::TFromV<V>>(value));
}

/// Targets disagree on what `hn::Max` and `hn::Min` make of NaN. These two always pass it on.
template <class V>
HWY_INLINE V maximum(V a, V b) {
  return hn::IfThenElse(hn::Or(a > b, hn::IsNaN(a)), a, b);
}
template <class V>
HWY_INLINE V minimum(V a, V b) {
  return hn::IfThenElse(hn::Or(a < b, hn::IsNaN(a)), a, b);
}

/// factor * x, but 0 where the factor is 0, even if x is infinite.
template <class V>
HWY_INLINE V weighted(V factor, V x) {
  return hn::IfThenZeroElse(factor == splat(x, 0), factor * x);
}

/// e^x for every x. Highway's is wrong for large x and for NaN.
template <class V>
HWY_INLINE V exp(V x) {
  const double limit = sizeof(hn::TFromV<V>) == 4 ? 105 : 750;  // e^limit overflows, and e^-limit is 0
  const V bounded = hn::Min(hn::Max(x, splat(x, -limit)), splat(x, limit));
  return hn::IfThenElse(hn::IsNaN(x), x, hn::Exp(hn::DFromV<V>(), bounded));
}

/// log(x) for every x. Highway's holds only for finite x above 0.
template <class V>
HWY_INLINE V log(V x) {
  const V infinity = splat(x, std::numeric_limits<double>::infinity());
  const V zero = splat(x, 0);
  const V above_zero = hn::IfThenElse(x < infinity, hn::Log(hn::DFromV<V>(), hn::Abs(x)), infinity);
  const V otherwise = hn::IfThenElse(x == zero, hn::Neg(infinity), hn::NaN(hn::DFromV<V>()));
  return hn::IfThenElse(x > zero, above_zero, otherwise);
}

/// x above 0, and slope * x below. A slope of 0 gives 0 even for -infinity.
template <class V>
HWY_INLINE V leaky_relu(V x, V slope) {
  const V zero = splat(x, 0);
  return hn::IfThenElse(x < zero, hn::IfThenZeroElse(slope == zero, x * slope), x);
}

}  // namespace voxgrad::kernels::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

/// Ends a file that defines `loops_of<T>` for each target: `name()` returns the best target's. Highway compiles the
/// file once for each target, and HWY_ONCE marks the last time.
#undef VOXGRAD_EXPORT_LOOPS
#if HWY_ONCE
#define VOXGRAD_EXPORT_LOOPS(Loops, name)                           \
  VOXGRAD_TARGET_LOOPS(Loops)                                       \
  namespace voxgrad::kernels::simd {                                \
  HWY_EXPORT(loops);                                                \
  ForFloats<Loops> name() { return HWY_DYNAMIC_DISPATCH(loops)(); } \
  }
#else
#define VOXGRAD_EXPORT_LOOPS(Loops, name) VOXGRAD_TARGET_LOOPS(Loops)
#endif
#define VOXGRAD_TARGET_LOOPS(Loops)                                               \
  namespace voxgrad::kernels::simd::HWY_NAMESPACE {                               \
  static ForFloats<Loops> loops() { return {loops_of<float>, loops_of<double>}; } \
  }

#endif
