#include "kernels/conv/gemm/prologue.hpp"

#include "kernels/conv/gemm/block_sizes.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/conv/gemm/prologue.cpp"
#include <hwy/foreach_target.h>  // must come before highway.h

#include "kernels/simd/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace voxgrad::kernels::simd::HWY_NAMESPACE {
namespace {

// The arithmetic is that of simd/norm.cpp, step for step, so the results have the same bits.
HWY_FLATTEN void normalize(const DeferredNorm& of_tensor, const float* terms, const Rows<float>& rows, float* to,
                           std::int64_t to_step) {
  const DeferredNorm norm = of_tensor;  // copies, which the stores cannot alias
  const Rows<float> from = rows;
  const auto apply = [&](auto d, const float* x, float* y, auto centre, auto scale, auto shift) HWY_ATTR {
    hn::StoreU(leaky_relu(hn::MulAdd(hn::LoadU(d, x) - centre, scale, shift), hn::Set(d, norm.slope)), d, y);
  };
  if (norm.channel_step == 0) {
    for (std::int64_t r = 0; r < from.count; ++r, terms += norm.step.w) {
      const float centre = terms[0];
      const float scale = terms[norm.term_step];
      const float shift = terms[2 * norm.term_step];
      for_each_vector<float>(from.length, [&](auto d, std::int64_t i) HWY_ATTR {
        apply(d, from.first + r * from.row_step + i, to + r * to_step + i, hn::Set(d, centre), hn::Set(d, scale),
              hn::Set(d, shift));
      });
    }
    return;
  }
  for (std::int64_t r = 0; r < from.count; ++r) {
    const float* const x = from.first + r * from.row_step;
    for_each_vector<float>(from.length, [&](auto d, std::int64_t i) HWY_ATTR {
      __builtin_prefetch(x + i + prefetch_floats, 0, 2);
      apply(d, x + i, to + r * to_step + i, hn::LoadU(d, terms + i), hn::LoadU(d, terms + norm.term_step + i),
            hn::LoadU(d, terms + 2 * norm.term_step + i));
    });
  }
}

}  // namespace
}  // namespace voxgrad::kernels::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxgrad::kernels {
namespace simd {
HWY_EXPORT(normalize);
static auto best_normalize() { return HWY_DYNAMIC_DISPATCH(normalize); }
}  // namespace simd

void normalize_rows(const DeferredNorm& norm, const float* terms, const simd::Rows<float>& from, float* to,
                    std::int64_t to_step) {
  simd::best_normalize()(norm, terms, from, to, to_step);
}

}  // namespace voxgrad::kernels
#endif
