#include "fma_peak.hpp"

#include <vector>
#include <voxgrad/parallel.hpp>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "fma_peak.cpp"
#include <hwy/foreach_target.h>  // must come before highway.h

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace peak::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

/// `result` is only there so that the compiler must do the work.
double spin(float* result) {
  constexpr int chains = 12;  // more than the FMA units' number times their latency
  constexpr int rounds = 100000;
  const hn::ScalableTag<float> tag;
  const auto half = hn::Set(tag, 0.5F);
  hn::Vec<decltype(tag)> sums[chains];
  for (int i = 0; i < chains; ++i) sums[i] = hn::Set(tag, *result + static_cast<float>(i));
  for (int round = 0; round < rounds; ++round) {
    for (auto& sum : sums) sum = hn::MulAdd(sum, half, half);
  }
  for (const auto& sum : sums) *result += hn::GetLane(hn::SumOfLanes(tag, sum));
  return 2.0 * chains * rounds * static_cast<double>(hn::Lanes(tag));
}

const char* target_name() { return hwy::TargetName(HWY_TARGET); }

}  // namespace peak::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace peak {

HWY_EXPORT(spin);
HWY_EXPORT(target_name);

double spin_once(float* result) { return HWY_DYNAMIC_DISPATCH(spin)(result); }
const char* target() { return HWY_DYNAMIC_DISPATCH(target_name)(); }

}  // namespace peak

double run_fma_loop() {
  std::vector<float> results(32 * voxgrad::get_num_threads());
  std::vector<double> flops(results.size());
  voxgrad::parallel_for(std::ssize(results), [&](std::int64_t task) { flops[task] = peak::spin_once(&results[task]); });
  return flops[0] * static_cast<double>(flops.size());
}

std::string simd_target() { return peak::target(); }

void hold_to_avx2() {
#if HWY_ARCH_X86
  hwy::SetSupportedTargetsForTest(hwy::SupportedTargets() & ~(HWY_AVX3 | HWY_AVX3_DL));
#endif
}
#endif
