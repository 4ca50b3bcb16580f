// The product is cut up as in BLIS. From the outside in: blocks of the depth, whose rows of B fit L1; panels of B and C
// that are a few vectors wide; and register blocks, which are a few rows of one panel of C.
//
// Highway compiles this file once for each SIMD target, and picks one when the program runs.
#include "kernels/conv/gemm/microkernel.hpp"

#include <array>
#include <utility>

#include "kernels/conv/gemm/block_sizes.hpp"
#include "kernels/conv/gemm/prefetcher.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/conv/gemm/microkernel.cpp"
#include <hwy/foreach_target.h>  // must come before highway.h

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace voxgrad::kernels::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Tag = hn::ScalableTag<float>;
using Vector = hn::Vec<Tag>;

constexpr std::int64_t lanes = hn::MaxLanes(Tag());
constexpr int registers = lanes == 16 || HWY_ARCH_ARM_A64 ? 32 : 16;

/// A few vectors of the width of B and C, and one block of the depth.
struct Panel {
  const float* a;
  const std::int64_t* a_columns;
  const float* b;
  float* c;
  std::int64_t depth;
  bool add;
  const float* bias;  // null but for the last block of the depth
};

/// The microkernel. Rows x Vectors sums stay in registers while k runs through the depth, so each step does
/// Rows * Vectors multiply-adds for only Rows + Vectors loads. It does the rows from `first` to `end`, Rows at a time.
template <int Rows, int Vectors>
void multiply_rows(const Product& product, const Panel& panel, std::int64_t first, std::int64_t end) {
  const Tag tag;
  for (std::int64_t row = first; row < end; row += Rows) {
    const float* a[Rows];
    Vector sums[Rows][Vectors];
    for (int r = 0; r < Rows; ++r) {
      a[r] = panel.a + product.a_rows[row + r];
      for (int v = 0; v < Vectors; ++v) sums[r][v] = hn::Zero(tag);
    }
    for (int r = 0; r < Rows && panel.depth >= 32; ++r) {
      for (int v = 0; v < Vectors * lanes; v += line_floats) __builtin_prefetch(panel.c + product.c_rows[row + r] + v);
    }

    const float* b_row = panel.b;
    const std::int64_t* column = panel.a_columns;
    do {
      Vector b[Vectors];
      for (int v = 0; v < Vectors; ++v) b[v] = hn::LoadU(tag, b_row + v * lanes);
      for (int v = 0; v < Vectors * lanes; v += line_floats) __builtin_prefetch(b_row + v + prefetch_floats);
      for (int r = 0; r < Rows; ++r) {
        const Vector element = hn::Set(tag, a[r][*column]);
        for (int v = 0; v < Vectors; ++v) sums[r][v] = hn::MulAdd(element, b[v], sums[r][v]);
      }
      b_row += product.b_step;
    } while (++column != panel.a_columns + panel.depth);

    float* const c = panel.c;
    const std::int64_t* const c_rows = product.c_rows + row;
    if (panel.add) {
#pragma GCC unroll 16
      for (int r = 0; r < Rows; ++r) {
        for (int v = 0; v < Vectors; ++v) sums[r][v] = hn::Add(sums[r][v], hn::LoadU(tag, c + c_rows[r] + v * lanes));
      }
    }
    for (int v = 0; v < Vectors && panel.bias != nullptr; ++v) {
      for (int r = 0; r < Rows; ++r) sums[r][v] = hn::Add(sums[r][v], hn::LoadU(tag, panel.bias + v * lanes));
    }
#pragma GCC unroll 16
    for (int r = 0; r < Rows; ++r) {
      float* const c_row = c + c_rows[r];
      for (int v = 0; v < Vectors; ++v) hn::StoreU(sums[r][v], tag, c_row + v * lanes);
    }
  }
}

using RowsFunction = void (*)(const Product&, const Panel&, std::int64_t, std::int64_t);

/// `multiply_rows` for a shape known only at run time.
template <int Vectors = most_vectors(registers)>
RowsFunction function_for(std::int64_t rows, std::int64_t vectors) {
  if constexpr (Vectors > 1) {
    if (vectors < Vectors) return function_for<Vectors - 1>(rows, vectors);
  }
  static constexpr auto functions = []<int... Rows>(std::integer_sequence<int, Rows...>) {
    return std::array<RowsFunction, sizeof...(Rows)>{&multiply_rows<Rows + 1, Vectors>...};
  }
  (std::make_integer_sequence<int, most_rows(registers, Vectors)>());
  return functions[rows - 1];
}

/// Covers a panel's rows with register blocks of two heights that differ by one: 20 rows are 5 + 5 + 5 + 5, and not
/// 6 + 6 + 6 + 2, whose last block would leave the FMA units waiting.
class RowBlocks {
 public:
  RowBlocks(const Product& product, std::int64_t vectors) {
    const Partition blocks = Partition::at_most(product.rows, most_rows(registers, static_cast<int>(vectors)));
    const std::int64_t low = blocks.total / blocks.parts;
    boundary_ = blocks.total % blocks.parts * (low + 1);
    high_ = boundary_ > 0 ? function_for(low + 1, vectors) : nullptr;
    low_ = function_for(low, vectors);
  }

  void multiply(const Product& product, const Panel& panel) const {
    if (high_ != nullptr) high_(product, panel, 0, boundary_);
    low_(product, panel, boundary_, product.rows);
  }

 private:
  RowsFunction high_;
  RowsFunction low_;
  std::int64_t boundary_;
};

void multiply_panels(const Product& product) {
  if (product.depth == 0) {  // a phase with no taps, where the stride is above the kernel size
    for (std::int64_t r = 0; r < product.rows; ++r) {
      for (std::int64_t n = 0; n < product.width; ++n)
        product.c[product.c_rows[r] + n] = product.bias ? product.bias[n] : 0;
    }
    return;
  }
  const std::int64_t vectors = product.width / lanes;
  // A panel needs the fewest loads for its multiply-adds at two vectors with 16 registers, and at four with 32.
  const Partition panels = {vectors, registers == 16 ? std::max<std::int64_t>(vectors / 2, 1) : divide_up(vectors, 4)};
  const std::int64_t narrow_vectors = vectors / panels.parts;
  const std::int64_t wide_panels = vectors % panels.parts;
  const RowBlocks narrow(product, narrow_vectors);
  const RowBlocks wide = wide_panels > 0 ? RowBlocks(product, narrow_vectors + 1) : narrow;
  const std::int64_t block = Partition::at_most(product.depth, product.depth_block).longest();

  for (std::int64_t repeat = 0; repeat < product.repeats; ++repeat) {
    if (product.prefetcher != nullptr) product.prefetcher->advance();
    for (std::int64_t k = 0; k < product.depth; k += block) {
      std::int64_t n = 0;
      for (std::int64_t index = 0; index < panels.parts; ++index) {
        const Panel panel = {
            .a = product.a + repeat * product.a_next,
            .a_columns = product.a_columns + k,
            .b = product.b + repeat * product.b_next + k * product.b_step + n,
            .c = product.c + repeat * product.c_next + n,
            .depth = std::min(block, product.depth - k),
            .add = product.add || k > 0,
            .bias = product.bias != nullptr && k + block >= product.depth ? product.bias + n : nullptr};
        (index < wide_panels ? wide : narrow).multiply(product, panel);
        n += (index < wide_panels ? narrow_vectors + 1 : narrow_vectors) * lanes;
      }
    }
  }
}

std::int64_t count_lanes() { return lanes; }

}  // namespace
}  // namespace voxgrad::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxgrad::kernels {

HWY_EXPORT(multiply_panels);
HWY_EXPORT(count_lanes);

void multiply(const Product& product) { HWY_DYNAMIC_DISPATCH(multiply_panels)(product); }
std::int64_t vector_lanes() { return HWY_DYNAMIC_DISPATCH(count_lanes)(); }

}  // namespace voxgrad::kernels
#endif
