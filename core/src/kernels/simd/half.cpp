// Highway 1.0.3 truncates to bfloat16, and its emulated float16 has no infinity. So bfloat16 is done in whole-number
// arithmetic here, and float16 uses vectors only where the processor converts it.
#include "kernels/half.hpp"

#include <bit>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/half.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace voxgrad::kernels::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Floats = hn::ScalableTag<float>;
constexpr Floats floats;
constexpr hn::Rebind<std::int32_t, Floats> words;
constexpr hn::Rebind<std::uint16_t, Floats> halves;
constexpr std::int64_t lanes = hn::MaxLanes(floats);

#undef VOXGRAD_CONVERTS_FLOAT16
#define VOXGRAD_CONVERTS_FLOAT16 (HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2)

// How many numbers at the start of each row are done in vectors.
std::int64_t in_vectors(DType dtype, const HalfRows& rows) {
  const bool can =
      rows.half_step == 1 && rows.float_step == 1 && (VOXGRAD_CONVERTS_FLOAT16 || dtype == DType::BFloat16);
  return can ? rows.length / lanes * lanes : 0;
}

HWY_INLINE hn::Vec<Floats> load(DType dtype, const std::uint16_t* from) {
  const auto bits = hn::LoadU(halves, from);
#if VOXGRAD_CONVERTS_FLOAT16
  if (dtype == DType::Float16) return hn::PromoteTo(floats, hn::BitCast(hn::Rebind<hwy::float16_t, Floats>(), bits));
#endif
  static_cast<void>(dtype);
  return hn::BitCast(floats, hn::ShiftLeft<16>(hn::PromoteTo(words, bits)));
}

HWY_INLINE void store(DType dtype, hn::Vec<Floats> x, std::uint16_t* to) {
#if VOXGRAD_CONVERTS_FLOAT16
  if (dtype == DType::Float16) {
    return hn::StoreU(hn::BitCast(halves, hn::DemoteTo(hn::Rebind<hwy::float16_t, Floats>(), x)), halves, to);
  }
#endif
  static_cast<void>(dtype);
  const hn::RebindToUnsigned<Floats> whole;
  const auto bits = hn::BitCast(whole, x);
  const auto rounded =
      hn::ShiftRight<16>(bits + hn::Set(whole, 0x7fff) + (hn::ShiftRight<16>(bits) & hn::Set(whole, 1)));
  const auto result = hn::IfThenElse(hn::RebindMask(whole, hn::IsNaN(x)), hn::Set(whole, 0x7fc0), rounded);
  hn::StoreU(hn::DemoteTo(halves, hn::BitCast(words, result)), halves, to);
}

void widen_rows(DType dtype, const std::uint16_t* from, float* to, const HalfRows rows) {
  const std::int64_t vectors_end = in_vectors(dtype, rows);
  for (std::int64_t r = 0; r < rows.count; ++r) {
    const std::uint16_t* const x = from + r * rows.half_row_step;
    float* const y = to + r * rows.float_row_step;
    for (std::int64_t i = 0; i < vectors_end; i += lanes) hn::StoreU(load(dtype, x + i), floats, y + i);
    for (std::int64_t i = vectors_end; i < rows.length; ++i) {
      const std::uint16_t bits = x[i * rows.half_step];
      y[i * rows.float_step] = dtype == DType::Float16 ? float{std::bit_cast<Float16>(bits)}
                                                       : std::bit_cast<float>(std::uint32_t{bits} << 16);
    }
  }
}

void narrow_rows(DType dtype, const float* from, std::uint16_t* to, const HalfRows rows) {
  const std::int64_t vectors_end = in_vectors(dtype, rows);
  for (std::int64_t r = 0; r < rows.count; ++r) {
    const float* const x = from + r * rows.float_row_step;
    std::uint16_t* const y = to + r * rows.half_row_step;
    for (std::int64_t i = 0; i < vectors_end; i += lanes) store(dtype, hn::LoadU(floats, x + i), y + i);
    for (std::int64_t i = vectors_end; i < rows.length; ++i) {
      const float value = x[i * rows.float_step];
      y[i * rows.half_step] = dtype == DType::Float16 ? Float16(value).bits : BFloat16(value).bits;
    }
  }
}

}  // namespace
}  // namespace voxgrad::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxgrad::kernels {

HWY_EXPORT(widen_rows);
HWY_EXPORT(narrow_rows);

void widen(DType dtype, const std::uint16_t* from, float* to, const HalfRows& rows) {
  HWY_DYNAMIC_DISPATCH(widen_rows)(dtype, from, to, rows);
}

void narrow(DType dtype, const float* from, std::uint16_t* to, const HalfRows& rows) {
  HWY_DYNAMIC_DISPATCH(narrow_rows)(dtype, from, to, rows);
}

}  // namespace voxgrad::kernels
#endif
