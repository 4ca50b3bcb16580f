#include "products.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/products.cpp"
#include <hwy/foreach_target.h>

#include "vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace voxgrad::kernels::simd::HWY_NAMESPACE {
namespace {

// Some rows of a, times a few vectors of the width of b.
template <class T>
struct Panel {
  Rows<T> a;
  const T* b;
  std::int64_t b_step;
  T* y;
  std::int64_t y_step;
  bool add;
};

// Height x Vectors sums stay in registers while k runs along the rows of a. The rows that are left over take lower
// blocks. Each sum has its terms in the same order whatever its block, so blocks change no bit.
template <int Height, int Vectors, class T>
HWY_NOINLINE void multiply_panel(const Panel<T>& panel, std::int64_t row) {
  const hn::ScalableTag<T> d;
  const auto [first, rows, depth, row_step, step] = panel.a;
  const std::int64_t b_step = panel.b_step;
  for (; row + Height <= rows; row += Height) {
    Vector<T> sums[Height][Vectors];
#pragma GCC unroll 8
    for (int r = 0; r < Height; ++r) {
      for (int v = 0; v < Vectors; ++v) sums[r][v] = hn::Zero(d);
    }
    const T* a = first + row * row_step;
    const T* b = panel.b;
    for (std::int64_t k = 0; k < depth; ++k, a += step, b += b_step) {
      Vector<T> b_row[Vectors];
      for (int v = 0; v < Vectors; ++v) b_row[v] = hn::LoadU(d, b + v * lanes<T>);
#pragma GCC unroll 8
      for (int r = 0; r < Height; ++r) {
        const Vector<T> element = hn::Set(d, a[r * row_step]);
        for (int v = 0; v < Vectors; ++v) sums[r][v] = hn::MulAdd(element, b_row[v], sums[r][v]);
      }
    }
    // One moving pointer, or the compiler would keep an address for each sum on the stack.
    const std::int64_t y_step = panel.y_step;
    T* y = panel.y + row * y_step;
    if (panel.add) {
      const T* before = y;
#pragma GCC unroll 8
      for (int r = 0; r < Height; ++r, before += y_step) {
        for (int v = 0; v < Vectors; ++v) sums[r][v] += hn::LoadU(d, before + v * lanes<T>);
      }
    }
#pragma GCC unroll 8
    for (int r = 0; r < Height; ++r, y += y_step) {
      for (int v = 0; v < Vectors; ++v) hn::StoreU(sums[r][v], d, y + v * lanes<T>);
    }
  }
  if constexpr (Height > 1) {
    if (row < rows) multiply_panel<(Height > 4 ? 4 : Height / 2), Vectors>(panel, row);
  }
}

// Six rows of two vectors fill 16 registers. A single vector needs eight rows to keep two FMA units busy.
template <class T>
void multiply(const Rows<T>& a, const T* b, std::int64_t b_step, const PaddedRows<T>& y, bool add) {
  Panel<T> panel = {a, b, b_step, y.first, y.step, add};
  std::int64_t left = y.width;
  for (; left >= 2 * lanes<T>; left -= 2 * lanes<T>, panel.b += 2 * lanes<T>, panel.y += 2 * lanes<T>) {
    multiply_panel<6, 2>(panel, 0);
  }
  if (left > 0) multiply_panel<8, 1>(panel, 0);
}

template <class T>
constexpr ProductLoops<T> loops_of = {lanes<T>, multiply<T>};

}  // namespace
}  // namespace voxgrad::kernels::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

VOXGRAD_EXPORT_LOOPS(ProductLoops, product_loops)
