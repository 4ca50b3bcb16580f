#include "loops.hpp"

#include <algorithm>

namespace {

/// Four floats that +, * and the like work on at once. g++ and clang offer this type on every processor.
using Vector [[gnu::vector_size(16), gnu::aligned(4), gnu::may_alias]] = float;

const Vector* vectors(const float* first) { return reinterpret_cast<const Vector*>(first); }
Vector* vectors(float* first) { return reinterpret_cast<Vector*>(first); }

}  // namespace

// The loops of a nest stand under each other, which leaves room for the work.
// NOLINTBEGIN(readability-misleading-indentation)
// clang-format off
void plain_loops(const Input& x, const Kernel& kernel, Output& y) {
  for (int o = 0; o < channels; ++o)
  for (int d = 0; d < size; ++d)
  for (int h = 0; h < size; ++h)
  for (int w = 0; w < size; ++w) {
    float sum = 0;
    for (int i = 0; i < channels; ++i)
    for (int kd = 0; kd < 3; ++kd)
    for (int kh = 0; kh < 3; ++kh)
    for (int kw = 0; kw < 3; ++kw) {
      sum += x[i][d + kd][h + kh][w + kw] * kernel[o][i][kd][kh][kw];
    }
    y[o][d][h][w] = sum;
  }
}

void with_vectors(const InputLast& x, const KernelLast& kernel, OutputLast& y) {
  for (int o = 0; o < channels; o += 4)
  for (int d = 0; d < size; ++d)
  for (int h = 0; h < size; ++h)
  for (int w = 0; w < size; ++w) {
    Vector sum = {};
    for (int kd = 0; kd < 3; ++kd)
    for (int kh = 0; kh < 3; ++kh)
    for (int kw = 0; kw < 3; ++kw)
    for (int i = 0; i < channels; ++i) {
      sum += x[d + kd][h + kh][w + kw][i] * *vectors(&kernel[kd][kh][kw][i][o]);
    }
    *vectors(&y[d][h][w][o]) = sum;
  }
}

void with_registers(const InputLast& x, const KernelLast& kernel, OutputLast& y) {
  for (int o = 0; o < channels; o += 8)
  for (int d = 0; d < size; ++d)
  for (int h = 0; h < size; ++h)
  for (int w = 0; w < size; w += 5) {
    Vector sums[5][2] = {};
    for (int kd = 0; kd < 3; ++kd)
    for (int kh = 0; kh < 3; ++kh)
    for (int kw = 0; kw < 3; ++kw)
    for (int i = 0; i < channels; ++i) {
      const Vector* weights = vectors(&kernel[kd][kh][kw][i][o]);
      #pragma GCC unroll 5
      for (int voxel = 0; voxel < 5; ++voxel) {
        const float input = x[d + kd][h + kh][w + voxel + kw][i];
        sums[voxel][0] += input * weights[0];
        sums[voxel][1] += input * weights[1];
      }
    }
    #pragma GCC unroll 5
    for (int voxel = 0; voxel < 5; ++voxel) {
      vectors(&y[d][h][w + voxel][o])[0] = sums[voxel][0];
      vectors(&y[d][h][w + voxel][o])[1] = sums[voxel][1];
    }
  }
}

void copy_windows(const InputLast& x, int d, Windows& windows) {
  for (int h = 0; h < size; ++h)
  for (int w = 0; w < size; ++w)
  for (int kd = 0; kd < 3; ++kd)
  for (int kh = 0; kh < 3; ++kh)
  for (int kw = 0; kw < 3; ++kw) {
    std::copy_n(x[d + kd][h + kh][w + kw], channels, windows[h][w][kd][kh][kw]);
  }
}
// clang-format on
// NOLINTEND(readability-misleading-indentation)
