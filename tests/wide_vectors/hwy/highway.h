// A stand-in for the few parts of Highway that the convolution's inner loops use, with vectors of 16 floats. The
// compiler makes those out of whatever the processor has.
#pragma once
#include <cstddef>

#define HWY_NAMESPACE wide
#define HWY_BEFORE_NAMESPACE() static_assert(true)
#define HWY_AFTER_NAMESPACE() static_assert(true)
#define HWY_ATTR
#define HWY_INLINE inline
#define HWY_NOINLINE
#define HWY_FLATTEN
#define HWY_ARCH_ARM_A64 0
#define HWY_ONCE 1
#define HWY_EXPORT(function) static_assert(true)
#define HWY_DYNAMIC_DISPATCH(function) wide::function

namespace hwy::wide {

template <class T>
struct ScalableTag {};
using Floats = ScalableTag<float>;
using Vector16 = float __attribute__((vector_size(64), aligned(4)));
template <class Tag>
using Vec = Vector16;

constexpr std::size_t MaxLanes(Floats /*tag*/) { return 16; }
constexpr std::size_t Lanes(Floats /*tag*/) { return 16; }

inline Vector16 Zero(Floats /*tag*/) { return Vector16{}; }
inline Vector16 Set(Floats /*tag*/, float value) { return Vector16{} + value; }
inline Vector16 LoadU(Floats /*tag*/, const float* from) { return *reinterpret_cast<const Vector16*>(from); }
inline void StoreU(Vector16 values, Floats /*tag*/, float* to) { *reinterpret_cast<Vector16*>(to) = values; }

inline Vector16 Add(Vector16 a, Vector16 b) { return a + b; }
inline Vector16 Sub(Vector16 a, Vector16 b) { return a - b; }
inline Vector16 Mul(Vector16 a, Vector16 b) { return a * b; }
inline Vector16 MulAdd(Vector16 a, Vector16 b, Vector16 c) { return a * b + c; }
inline Vector16 NegMulAdd(Vector16 a, Vector16 b, Vector16 c) { return c - a * b; }

using Mask16 = int __attribute__((vector_size(64)));
inline Mask16 Lt(Vector16 a, Vector16 b) { return a < b; }
inline Mask16 Eq(Vector16 a, Vector16 b) { return a == b; }
inline Vector16 IfThenElse(Mask16 mask, Vector16 yes, Vector16 no) { return mask ? yes : no; }
inline Vector16 IfThenZeroElse(Mask16 mask, Vector16 no) { return mask ? Vector16{} : no; }

inline Vector16 every_other(int first, Vector16 high, Vector16 low) {
  Vector16 picked = {};
  for (int i = 0; i < 16; ++i) picked[i] = (i < 8 ? low : high)[i % 8 * 2 + first];
  return picked;
}
inline Vector16 ConcatEven(Floats /*tag*/, Vector16 high, Vector16 low) { return every_other(0, high, low); }
inline Vector16 ConcatOdd(Floats /*tag*/, Vector16 high, Vector16 low) { return every_other(1, high, low); }

inline void LoadInterleaved2(Floats /*tag*/, const float* from, Vector16& even, Vector16& odd) {
  even = odd = Vector16{};
  for (int i = 0; i < 16; ++i) {
    even[i] = from[2 * i];
    odd[i] = from[2 * i + 1];
  }
}
inline void StoreInterleaved2(Vector16 even, Vector16 odd, Floats /*tag*/, float* to) {
  for (int i = 0; i < 32; ++i) to[i] = i % 2 == 0 ? even[i / 2] : odd[i / 2];
}

}  // namespace hwy::wide
