#pragma once
#include <cstdint>

namespace voxgrad::kernels {

class Lookahead;

/// C = A * B, where tables say where A's elements lie:
///
///   C(r, n) = c[c_rows[r] + n]      A(r, k) = a[a_rows[r] + a_columns[k]]      B(k, n) = b[k * b_step + n]
///
/// With voxels as rows and taps as columns, A is vol2col's matrix without the copy. With the two tables swapped it is
/// that matrix's transpose, which the weight gradient needs. So this one product does all the SIMD kernels' work.
struct Product {
  const float* a = nullptr;
  const std::int64_t* a_rows = nullptr;
  const std::int64_t* a_columns = nullptr;
  const float* b = nullptr;
  std::int64_t b_step = 0;
  float* c = nullptr;
  const std::int64_t* c_rows = nullptr;

  std::int64_t rows = 0;
  std::int64_t depth = 0;  // A's columns, and B's rows
  std::int64_t width = 0;  // of B and C: whole vectors

  const float* bias = nullptr;  // a row that is added to each of C's
  bool add = false;             // C += A * B
  bool lanewise = false;        // for depthwise layers: column n of C reads a[a_rows[r] + a_columns[k] + n]

  // The product is done `repeats` times, with the three pointers moving on by these steps.
  std::int64_t repeats = 1;
  std::int64_t a_next = 0;
  std::int64_t b_next = 0;
  std::int64_t c_next = 0;
  Lookahead* ahead = nullptr;  // advances before each
};

void multiply(const Product& product);

/// Floats in a vector, on the SIMD target that is in use.
std::int64_t vector_lanes();

}  // namespace voxgrad::kernels
