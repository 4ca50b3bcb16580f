// GELU and SiLU on vectors, for the element-by-element formulas and for the convolutions' epilogue. The guard toggles,
// as Highway's own do, so that each SIMD target gets its own copy.
#if defined(VOXGRAD_ACTIVATIONS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef VOXGRAD_ACTIVATIONS_INL
#undef VOXGRAD_ACTIVATIONS_INL
#else
#define VOXGRAD_ACTIVATIONS_INL
#endif

#include <array>
#include <cmath>
#include <numbers>

#include "kernels/simd/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace voxgrad::kernels::simd::HWY_NAMESPACE {

template <class V>
constexpr bool is_float32 = sizeof(hn::TFromV<V>) == 4;

/// A polynomial in x, whose coefficients start with that of the highest power. Horner's rule runs on the even and the
/// odd powers side by side, which halves the chain of steps that must wait for each other.
template <class V, class... Rest>
HWY_INLINE V polynomial(V x, double first, double second, Rest... rest) {
  const V square = x * x;
  V higher = splat(x, first);
  V lower = splat(x, second);
  for (const double coefficient : {rest...}) {
    const V next = hn::MulAdd(higher, square, splat(x, coefficient));
    higher = lower;
    lower = next;
  }
  return hn::MulAdd(higher, x, lower);
}

/// A minimax fit of 2^f on [-1/2, 1/2], with a relative error of 9e-8.
template <class V>
HWY_INLINE V exp2_of_fraction(V f) {
  return polynomial(f, 0.00132647423, 0.00967151798, 0.0555073376, 0.24022242, 0.693146978, 1.0);
}

/// 2^x, in half the time of `exp` for float32. It is 0 or infinite where the true value is not a normal number, and it
/// may lose a NaN. That suits the functions below, which all multiply by their argument in the end.
template <class V>
HWY_INLINE V quick_exp2(V x) {
  if constexpr (is_float32<V>) {
    const hn::DFromV<V> d;
    // 2^x = 2^n 2^f, for the nearest whole number n. Adding this constant rounds x, and leaves n + 127, which is the
    // exponent field of 2^n, in the lowest bits of the sum.
    const V rounder = splat(x, (3 << 22) + 127);
    const V bounded = hn::Min(hn::Max(x, splat(x, -127)), splat(x, 128));
    const V sum = bounded + rounder;
    const V whole_power = hn::BitCast(d, hn::ShiftLeft<23>(hn::BitCast(hn::RebindToUnsigned<decltype(d)>(), sum)));
    return whole_power * exp2_of_fraction(bounded - (sum - rounder));
  } else {
    return exp(x * splat(x, std::numbers::ln2));
  }
}

/// e^x for the x of a softmax, which are at most 0. It keeps a NaN. In float32 it is 0 below e^-87, since smaller
/// numbers are not normal, and slow.
template <class V>
HWY_INLINE V exp_of_negative(V x) {
  if constexpr (is_float32<V>) {
    const hn::DFromV<V> d;
    const V rounder = splat(x, (3 << 22) + 127);  // as in `quick_exp2`
    const V log2e = splat(x, std::numbers::log2e);
    const V sum = hn::MulAdd(x, log2e, rounder);
    const V whole_power = hn::BitCast(d, hn::ShiftLeft<23>(hn::BitCast(hn::RebindToUnsigned<decltype(d)>(), sum)));
    return hn::IfThenZeroElse(x < splat(x, -87), whole_power * exp2_of_fraction(hn::MulAdd(x, log2e, rounder - sum)));
  } else {
    return exp(x);
  }
}

/// The probability that a standard normal variable is below x.
template <class V>
HWY_INLINE V normal_cdf(V x) {
  if constexpr (is_float32<V>) {
    // A minimax fit of log2 of the tail beyond |x|. The tail is within 2e-8, and the polynomial keeps falling for ever.
    const V tail = quick_exp2(polynomial(hn::Abs(x), -2.33242308e-06, 3.37101545e-05, -0.000161174736, -0.000191960789,
                                         0.00712715963, -0.0525337862, -0.459198236, -1.15110605, -1.0));
    return hn::IfThenElse(x < splat(x, 0), tail, splat(x, 1) - tail);
  } else {
    std::array<double, lanes<double>> each;
    hn::StoreU(x, hn::DFromV<V>(), each.data());
    for (double& value : each) value = 0.5 * std::erfc(-value / std::numbers::sqrt2);
    return hn::LoadU(hn::DFromV<V>(), each.data());
  }
}

template <class V>
HWY_INLINE V gelu(V x) {
  return x * normal_cdf(x);
}

template <class V>
HWY_INLINE V gelu_slope(V x) {
  const V bell = quick_exp2(splat(x, -0.5 * std::numbers::log2e) * x * x);
  return hn::MulAdd(x * splat(x, std::numbers::inv_sqrtpi / std::numbers::sqrt2), bell, normal_cdf(x));
}

/// x * sigmoid(x)
template <class V>
HWY_INLINE V silu(V x) {
  return x / (splat(x, 1) + quick_exp2(x * splat(x, -std::numbers::log2e)));
}

template <class V>
HWY_INLINE V silu_slope(V x) {
  const V sigmoid = splat(x, 1) / (splat(x, 1) + quick_exp2(x * splat(x, -std::numbers::log2e)));
  return sigmoid * hn::MulAdd(x, splat(x, 1) - sigmoid, splat(x, 1));
}

}  // namespace voxgrad::kernels::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
