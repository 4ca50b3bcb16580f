// The one matrix product that does the arithmetic of both the direct and the Winograd algorithm.
#pragma once
#include <cstdint>

namespace voxgrad::kernels {

class Prefetcher;

/// C = A * B, where tables of offsets say where the elements of A and the rows of C lie:
///
///   A(r, k) = a[a_rows[r] + a_columns[k]]      B(k, n) = b[k * b_step + n]      C(r, n) = c[c_rows[r] + n]
///
/// With the offsets of voxels as `a_rows` and those of taps as `a_columns`, A is the matrix that vol2col (im2col) would
/// build, but without the copy. With the two tables swapped it is that matrix's transpose, for the weight gradient.
struct Product {
  const float* a = nullptr;
  const std::int64_t* a_rows = nullptr;
  const std::int64_t* a_columns = nullptr;
  const float* b = nullptr;
  std::int64_t b_step = 0;
  float* c = nullptr;
  const std::int64_t* c_rows = nullptr;

  std::int64_t rows = 0;         ///< of A and C
  std::int64_t depth = 0;        ///< the columns of A, and the rows of B
  std::int64_t width = 0;        ///< the floats in a row of B and of C, which fill whole vectors
  std::int64_t lanes = 0;        ///< the floats in one of those vectors
  std::int64_t depth_block = 0;  ///< the most rows of B to use at a time, so that they stay in L1

  /// If `a_rows` is made of runs of evenly spaced offsets, saying so may be faster. The last run may be shorter.
  struct {
    std::int64_t rows = 0;
    std::int64_t step = 0;
  } run = {};

  const float* bias = nullptr;  ///< a row that is added to each row of C
  bool add = false;             ///< C += A * B

  // The product is done `repeats` times, with the three pointers moving on by these steps.
  std::int64_t repeats = 1;
  std::int64_t a_next = 0;
  std::int64_t b_next = 0;
  std::int64_t c_next = 0;
  Prefetcher* prefetcher = nullptr;  ///< if there is one, it is told of each register block
};

void multiply(const Product& product);

}  // namespace voxgrad::kernels
