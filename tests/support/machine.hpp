// Running a test as other machines would.
#pragma once
#include <functional>

/// Runs `work` once on each SIMD target that was built and that this processor has.
void for_each_simd_target(const std::function<void()>& work);

/// Runs `work` with `set_num_threads(threads)` in force.
void with_threads(int threads, const std::function<void()>& work);
