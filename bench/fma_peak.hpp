#pragma once
#include <string>

/// Runs nothing but independent multiply-adds on all threads, and returns how many floating-point operations that was.
double run_fma_loop();

/// The SIMD target in use, such as "AVX2".
std::string simd_target();

/// Keeps this process from using AVX-512.
void hold_to_avx2();
