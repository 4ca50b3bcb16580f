#include "support/machine.hpp"

#include <gtest/gtest.h>
#include <hwy/targets.h>

#include <voxgrad/parallel.hpp>

void for_each_simd_target(const std::function<void()>& work) {
  for (const std::int64_t target : hwy::SupportedAndGeneratedTargets()) {
    SCOPED_TRACE(hwy::TargetName(target));
    hwy::SetSupportedTargetsForTest(target);
    work();
  }
  hwy::SetSupportedTargetsForTest(0);
}

void with_threads(int threads, const std::function<void()>& work) {
  const int before = voxgrad::get_num_threads();
  voxgrad::set_num_threads(threads);
  work();
  voxgrad::set_num_threads(before);
}
