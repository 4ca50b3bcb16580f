// Every element-by-element formula, on vectors.
#include "formulas.hpp"

#include <cmath>
#include <numbers>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/formulas.cpp"
#include <hwy/foreach_target.h>

#include "activations-inl.hpp"
#include "vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace voxgrad::kernels::simd::HWY_NAMESPACE {
namespace {

// Runs a formula over a block, with as many inputs as the formula has parameters.
template <class T, class Function>
HWY_NOINLINE HWY_FLATTEN void apply(const FormulaBlock<T> block, const Function& formula) {
  const hn::ScalableTag<T> d;
  for (std::int64_t i = 0; i < block.count; i += lanes<T>) {
    const auto input = [&](int k) HWY_ATTR { return hn::LoadU(d, block.input(k, i)); };
    const Vector<T> x = input(0);
    if constexpr (requires { formula(x); }) {
      hn::StoreU(formula(x), d, block.y + i);
    } else if constexpr (requires { formula(x, x); }) {
      hn::StoreU(formula(x, input(1)), d, block.y + i);
    } else if constexpr (requires { formula(x, x, x); }) {
      hn::StoreU(formula(x, input(1), input(2)), d, block.y + i);
    } else {
      hn::StoreU(formula(x, input(1), input(2), input(3)), d, block.y + i);
    }
  }
}

template <class V>
HWY_INLINE V sigmoid(V x) {
  return splat(x, 1) / (splat(x, 1) + exp(hn::Neg(x)));
}

// log(1 + e^x) - max(x, 0), which is the same for -x and cannot overflow.
template <class V>
HWY_INLINE V softplus_excess(V x) {
  return hn::Log1p(hn::DFromV<V>(), exp(hn::Neg(hn::Abs(x))));
}

// e^x - 1 for x <= 0, without the cancellation near 0.
template <class V>
HWY_INLINE V expm1_below_zero(V x) {
  const V bounded = hn::Max(hn::Min(x, splat(x, 0)), splat(x, -50));
  return hn::IfThenElse(hn::IsNaN(x), x, hn::Expm1(hn::DFromV<V>(), bounded));
}

// Highway's functions hold up to 39000. Beyond that, and in float64, each lane goes to the standard library.
template <bool is_cosine, class V>
HWY_INLINE V sine_or_cosine(V x) {
  using T = hn::TFromV<V>;
  const hn::DFromV<V> d;
  if constexpr (sizeof(T) == 4) {
    if (hn::AllTrue(d, hn::Abs(x) < splat(x, 39000))) return is_cosine ? hn::Cos(d, x) : hn::Sin(d, x);
  }
  std::array<T, lanes<T>> each;
  hn::StoreU(x, d, each.data());
  for (T& value : each) value = is_cosine ? std::cos(value) : std::sin(value);
  return hn::LoadU(d, each.data());
}

// A whole exponent is repeated squaring, which keeps the sign of x. Any other goes through the logarithm.
template <class T>
void power(const FormulaBlock<T>& block) {
  using V = Vector<T>;
  const T exponent = block.inputs[1][0];
  if (exponent != std::trunc(exponent) || std::abs(exponent) > T(1e9)) {
    return apply(block, [](V x, V p) HWY_ATTR { return exp(p * log(x)); });
  }
  apply(block, [exponent](V x) HWY_ATTR {
    V y = splat(x, 1);
    for (auto bits = static_cast<std::int64_t>(std::abs(exponent)); bits > 0; bits /= 2) {
      if (bits % 2 == 1) y = y * x;
      if (bits > 1) x = x * x;
    }
    return exponent < 0 ? splat(x, 1) / y : y;
  });
}

template <class T>
void apply_formula(Formula formula, const FormulaBlock<T>& block) {
  using V = Vector<T>;
  using enum Formula;
  using hn::IfThenElse;
  using hn::IfThenElseZero;
  switch (formula) {
    case Add: return apply(block, [](V a, V b) HWY_ATTR { return a + b; });
    case Subtract: return apply(block, [](V a, V b) HWY_ATTR { return a - b; });
    case Multiply: return apply(block, [](V a, V b) HWY_ATTR { return a * b; });
    case Divide: return apply(block, [](V a, V b) HWY_ATTR { return a / b; });
    case Maximum: return apply(block, [](V a, V b) HWY_ATTR { return maximum(a, b); });
    case Minimum: return apply(block, [](V a, V b) HWY_ATTR { return minimum(a, b); });
    case MaximumGrad:
      return apply(block, [](V a, V b, V dy) HWY_ATTR {
        return hn::IfThenZeroElse(a < b, IfThenElse(a == b, dy * splat(a, 0.5), dy));
      });

    case Equal: return apply(block, [](V a, V b) HWY_ATTR { return IfThenElseZero(a == b, splat(a, 1)); });
    case NotEqual: return apply(block, [](V a, V b) HWY_ATTR { return hn::IfThenZeroElse(a == b, splat(a, 1)); });
    case Less: return apply(block, [](V a, V b) HWY_ATTR { return IfThenElseZero(a < b, splat(a, 1)); });
    case LessEqual: return apply(block, [](V a, V b) HWY_ATTR { return IfThenElseZero(a <= b, splat(a, 1)); });
    case Where: return apply(block, [](V mask, V a, V b) HWY_ATTR { return IfThenElse(mask == splat(a, 0), b, a); });
    case ScaledProduct: return apply(block, [](V a, V b, V scale) HWY_ATTR { return a * (b * scale); });

    case Exp: return apply(block, [](V x) HWY_ATTR { return exp(x); });
    case Log: return apply(block, [](V x) HWY_ATTR { return log(x); });
    case Sqrt: return apply(block, [](V x) HWY_ATTR { return hn::Sqrt(x); });
    case Sin: return apply(block, [](V x) HWY_ATTR { return sine_or_cosine<false>(x); });
    case Cos: return apply(block, [](V x) HWY_ATTR { return sine_or_cosine<true>(x); });
    case Floor: return apply(block, [](V x) HWY_ATTR { return hn::Floor(x); });
    case Round: return apply(block, [](V x) HWY_ATTR { return hn::Round(x); });
    case Power: return power(block);
    case Abs: return apply(block, [](V x) HWY_ATTR { return hn::Abs(x); });
    case AbsGrad:
      return apply(block, [](V x, V dy) HWY_ATTR {
        return IfThenElse(x < splat(x, 0), hn::Neg(dy), IfThenElseZero(x > splat(x, 0), dy));
      });
    case Clamp: return apply(block, [](V x, V low, V high) HWY_ATTR { return minimum(maximum(x, low), high); });
    case ClampGrad:
      return apply(block,
                   [](V x, V dy, V low, V high) HWY_ATTR { return IfThenElseZero(hn::And(low <= x, x <= high), dy); });

    case LeakyRelu: return apply(block, [](V x, V slope) HWY_ATTR { return leaky_relu(x, slope); });
    case LeakyReluGrad:
      return apply(block, [](V x, V dy, V slope) HWY_ATTR {
        return IfThenElse(x <= splat(x, 0), hn::IfThenZeroElse(slope == splat(x, 0), dy * slope), dy);
      });
    case SlopeGrad: return apply(block, [](V x, V dy) HWY_ATTR { return hn::IfThenZeroElse(x > splat(x, 0), x * dy); });
    case Elu:
      return apply(block,
                   [](V x, V alpha) HWY_ATTR { return IfThenElse(x > splat(x, 0), x, alpha * expm1_below_zero(x)); });
    case EluGrad:
      return apply(block, [](V x, V dy, V alpha)
                              HWY_ATTR { return IfThenElse(x > splat(x, 0), dy, dy * alpha * exp_of_negative(x)); });
    case Softplus:
      return apply(block, [](V x, V beta, V threshold) HWY_ATTR {
        const V z = x * beta;
        return IfThenElse(z > threshold, x, (softplus_excess(z) + maximum(z, splat(z, 0))) / beta);
      });
    case SoftplusGrad:
      return apply(block, [](V x, V dy, V beta, V threshold)
                              HWY_ATTR { return IfThenElse(x * beta > threshold, dy, dy * sigmoid(x * beta)); });
    case Gelu: return apply(block, [](V x) HWY_ATTR { return gelu(x); });
    case GeluGrad: return apply(block, [](V x, V dy) HWY_ATTR { return dy * gelu_slope(x); });
    case Silu: return apply(block, [](V x) HWY_ATTR { return silu(x); });
    case SiluGrad: return apply(block, [](V x, V dy) HWY_ATTR { return dy * silu_slope(x); });
    case Sigmoid: return apply(block, [](V x) HWY_ATTR { return sigmoid(x); });
    case SigmoidGrad: return apply(block, [](V y, V dy) HWY_ATTR { return dy * y * (splat(y, 1) - y); });
    case Tanh:
      return apply(block, [](V x) HWY_ATTR {
        const V e = expm1_below_zero(splat(x, -2) * hn::Abs(x));
        return hn::CopySign(e / (e + splat(x, 2)), x);
      });
    case TanhGrad: return apply(block, [](V y, V dy) HWY_ATTR { return dy * hn::NegMulAdd(y, y, splat(y, 1)); });

    case SquaredDifference: return apply(block, [](V a, V b) HWY_ATTR { return (a - b) * (a - b); });
    case SquaredDifferenceGrad: return apply(block, [](V a, V b, V dy) HWY_ATTR { return (a - b) * (dy + dy); });
    case BinaryEntropy:  // -log sigmoid(x) = log(1 + e^-x)
      return apply(block, [](V x, V target, V weight) HWY_ATTR {
        const V shared = softplus_excess(x);
        const V zero = splat(x, 0);
        return weighted(weight * target, shared + maximum(hn::Neg(x), zero)) +
               weighted(splat(x, 1) - target, shared + maximum(x, zero));
      });
    case BinaryEntropyGrad:
      return apply(block, [](V x, V target, V weight, V dy) HWY_ATTR {
        const V positive = weight * target;
        return dy * ((positive + (splat(x, 1) - target)) * sigmoid(x) - positive);
      });
  }
}

// A short block is part of a small tensor, which is in the cache anyway.
template <class T>
void apply_in_streams(Formula formula, const FormulaBlock<T>& block) {
  const std::int64_t streams = fastest_streams();
  if (streams == 1 || block.count < 32 * stream_piece) return apply_formula(formula, block);
  FormulaBlock<T> piece = block;
  for_each_in_streams(block.count, stream_piece, streams, [&](std::int64_t first, std::int64_t length) HWY_ATTR {
    for (int k = 0; k < std::ssize(block.inputs) && block.inputs[k] != nullptr; ++k)
      piece.inputs[k] = block.input(k, first);
    piece.y = block.y + first;
    piece.count = length;
    apply_formula(formula, piece);
  });
}

template <class T>
constexpr FormulaLoop<T> loops_of = apply_in_streams<T>;

}  // namespace
}  // namespace voxgrad::kernels::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

VOXGRAD_EXPORT_LOOPS(FormulaLoop, formula_loops)
