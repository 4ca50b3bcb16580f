// The product is cut up as in BLIS. From the outside in: blocks of the depth, whose rows of B fit L1; panels of B and C
// that are a few vectors wide; and register blocks, which are a few rows of one panel of C.
//
// Highway compiles this file once for each SIMD target, and picks one when the program runs.
#include "kernels/conv/gemm/microkernel.hpp"

#include <array>
#include <type_traits>
#include <utility>

#include "kernels/conv/gemm/block_sizes.hpp"
#include "kernels/conv/gemm/lanes.hpp"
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

/// On x86, the kernel is also compiled for rows of A that lie a constant `RowStep` apart, and so share one pointer.
/// AVX-512 can then load an element, broadcast it and multiply by it in one step. With a `RowStep` of 0, each row has a
/// pointer of its own. That does as well in panels of over two vectors, which have few rows.
constexpr bool has_row_steps = lanes >= 8;
constexpr bool is_avx512 = lanes == 16;

/// A few vectors of the width of B and C, and one block of the depth.
struct Panel {
  const float* a;
  const std::int64_t* a_columns;
  const float* b;
  float* c;
  std::int64_t depth;
  bool add;
  const float* bias;  // null but for the last block of the depth
  Prefetcher::Turns turns;
  const char* next_b;        // this panel's share of the following block of B
  std::int64_t next_b_step;  // how much of that is due for each element of A, in 256ths of a byte
};

/// The microkernel. Rows x Vectors sums stay in registers while k runs through the depth, so each step does
/// Rows * Vectors multiply-adds for only Rows + Vectors loads. Each other instruction in that loop counts, most of all
/// on a core that another hardware thread shares.
///
/// The following block of B would come too late from L3 or main memory, so it is fetched now. With AVX-512, a register
/// block asks for one line of each of its rows. With narrower vectors such a burst would hold up the arithmetic, so
/// there B is what `trickle` runs through, unless some voxels are due.
template <int Rows, int Vectors, int RowStep>
HWY_INLINE void multiply_rows(const Product& product, const Panel& panel, std::int64_t row,
                              Prefetcher::Trickle trickle) {
  const Tag tag;
  const float* a[Rows];
#pragma GCC unroll 16
  for (int r = 0; r < Rows; ++r) a[r] = panel.a + product.a_rows[RowStep == 0 ? row + r : row];

  Vector sums[Rows][Vectors];
  const float* b_row = panel.b;
  const std::int64_t b_step = product.b_step;
  const std::int64_t next_b = panel.depth * b_step + row / Rows % Vectors * lanes;
  std::int64_t last_column = 0;
  const auto multiply_column = [&](std::int64_t column, auto is_first) HWY_ATTR {
    // A multiply-add that does its own broadcast needs the column in the pointer, and not as a part of the address.
    constexpr bool moves = is_avx512 && RowStep != 0 && Vectors == 1;
    if constexpr (moves) a[0] += column - std::exchange(last_column, column);
    Vector b[Vectors];
    for (int v = 0; v < Vectors; ++v) b[v] = hn::LoadU(tag, b_row + v * lanes);
    if constexpr (is_avx512) __builtin_prefetch(b_row + next_b, 0, 2);
    trickle.fetch();
#pragma GCC unroll 16
    for (int r = 0; r < Rows; ++r) {
      const Vector element = hn::Set(tag, RowStep == 0 ? a[r][column] : a[0][r * RowStep + (moves ? 0 : column)]);
      for (int v = 0; v < Vectors; ++v)
        sums[r][v] = is_first ? hn::Mul(element, b[v]) : hn::MulAdd(element, b[v], sums[r][v]);
    }
    b_row += b_step;
  };
  multiply_column(panel.a_columns[0], std::true_type());  // which is faster than starting from zeros
  const std::int64_t* const columns_end = panel.a_columns + panel.depth;
  for (std::int64_t k = 1 - panel.depth; k != 0; ++k) multiply_column(columns_end[k], std::false_type());

  float* const c = panel.c;
  const std::int64_t* const c_rows = product.c_rows + row;
  if (panel.add) {
#pragma GCC unroll 16
    for (int r = 0; r < Rows; ++r) {
      for (int v = 0; v < Vectors; ++v) sums[r][v] = hn::Add(sums[r][v], hn::LoadU(tag, c + c_rows[r] + v * lanes));
    }
  }
  if (panel.bias != nullptr) {
#pragma GCC unroll 16
    for (int r = 0; r < Rows; ++r) {
      for (int v = 0; v < Vectors; ++v) sums[r][v] = hn::Add(sums[r][v], hn::LoadU(tag, panel.bias + v * lanes));
    }
  }
#pragma GCC unroll 16
  for (int r = 0; r < Rows; ++r) {
    float* const c_row = c + c_rows[r];
    for (int v = 0; v < Vectors; ++v) hn::StoreU(sums[r][v], tag, c_row + v * lanes);
  }
}

/// Register blocks of one height, from row `row` to row `end`.
template <int Rows, int Vectors, int RowStep>
HWY_FLATTEN void multiply_blocks(const Product& product, const Panel& panel, std::int64_t row, std::int64_t end) {
  for (; row < end; row += Rows) {
    const std::int64_t step = is_avx512 ? 0 : panel.next_b_step;
    Prefetcher::Trickle trickle = {panel.next_b + row * panel.depth * step / 256, step * Rows / 256};
    if (product.prefetcher != nullptr)
      product.prefetcher->spread(Rows * panel.depth * Vectors * lanes, panel.turns, trickle);
    multiply_rows<Rows, Vectors, RowStep>(product, panel, row, trickle);
  }
}

/// Covers each run of a panel's rows with register blocks that differ by at most one row. With at most six, 13 rows are
/// 5 + 4 + 4, and not 6 + 6 + 1, whose last block would leave the FMA units waiting.
template <int Vectors, int RowStep>
void multiply_panel(const Product& product, const Panel& panel) {
  constexpr int most = most_rows(registers, Vectors, RowStep != 0);
  static constexpr auto kernels = []<int... Rows>(std::integer_sequence<int, Rows...>) {
    return std::array{&multiply_blocks<Rows + 1, Vectors, RowStep>...};
  }
  (std::make_integer_sequence<int, most>());

  const std::int64_t run = RowStep == 0 ? product.rows : product.run.rows;
  for (std::int64_t row = 0; row < product.rows; row += run) {
    const std::int64_t rows = std::min(run, product.rows - row);
    const std::int64_t blocks = divide_up(rows, most);
    std::int64_t height = most;
    while (blocks * (height - 1) >= rows) --height;  // a division would take longer
    const std::int64_t middle = row + (rows - blocks * (height - 1)) * height;
    kernels[height - 1](product, panel, row, middle);
    if (middle < row + rows) kernels[height - 2](product, panel, middle, row + rows);
  }
}

/// The same for a number of vectors that is known only at run time.
template <int Vectors = most_vectors(registers)>
void multiply_any_panel(const Product& product, const Panel& panel, std::int64_t vectors) {
  if constexpr (Vectors > 1) {
    if (vectors < Vectors) return multiply_any_panel<Vectors - 1>(product, panel, vectors);
  }
  const bool has_runs = product.run.rows >= 8 / Vectors;
  if constexpr (is_avx512 && Vectors <= 2) {
    if (has_runs && product.run.step == 1) return multiply_panel<Vectors, 1>(product, panel);
  }
  if constexpr (has_row_steps && Vectors <= 2) {
    if (has_runs && product.run.step == lanes) return multiply_panel<Vectors, lanes>(product, panel);
  }
  multiply_panel<Vectors, 0>(product, panel);
}

void multiply_panels(const Product& product) {
  if (product.depth == 0) {  // a phase with no taps, where the stride is above the kernel size
    for (std::int64_t r = 0; r < product.rows; ++r) {
      for (std::int64_t n = 0; n < product.width; ++n)
        product.c[product.c_rows[r] + n] = product.bias ? product.bias[n] : 0;
    }
    return;
  }
  const bool fits = product.depth <= product.depth_block;
  const std::int64_t block = fits ? product.depth : Partition::at_most(product.depth, product.depth_block).longest();
  const Prefetcher::Turns turns(block);
  const std::int64_t share = 256 * lanes * sizeof(float) / std::max<std::int64_t>(product.rows, 1);
  for (std::int64_t repeat = 0; repeat < product.repeats; ++repeat) {
    for (std::int64_t k = 0; k < product.depth; k += block) {
      for (std::int64_t n = 0; n < product.width;) {
        // A panel needs the fewest loads for its multiply-adds at two vectors with 16 registers, and at four with 32.
        const std::int64_t left = (product.width - n) / lanes;
        const std::int64_t vectors = left <= most_vectors(registers) ? left : next_piece(left, registers / 8);
        const float* const b = product.b + repeat * product.b_next + k * product.b_step;
        const Panel panel = {.a = product.a + repeat * product.a_next,
                             .a_columns = product.a_columns + k,
                             .b = b + n,
                             .c = product.c + repeat * product.c_next + n,
                             .depth = std::min(block, product.depth - k),
                             .add = product.add || k > 0,
                             .bias = product.bias != nullptr && k + block >= product.depth ? product.bias + n : nullptr,
                             .turns = turns,
                             .next_b = reinterpret_cast<const char*>(is_avx512 ? b : b + block * (product.b_step + n)),
                             .next_b_step = share * vectors};
        multiply_any_panel(product, panel, vectors);
        n += vectors * lanes;
      }
    }
  }
}

std::int64_t count_lanes() { return lanes; }

}  // namespace
}  // namespace voxgrad::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
#include "kernels/conv/gemm/dispatch_by_lanes.hpp"

namespace voxgrad::kernels {

HWY_EXPORT(multiply_panels);
HWY_EXPORT(count_lanes);

void multiply(const Product& product) { VOXGRAD_DISPATCH_BY_LANES(product.lanes, multiply_panels)(product); }

std::int64_t vector_lanes() { return HWY_DYNAMIC_DISPATCH(count_lanes)(); }

std::int64_t lanes_for(std::int64_t channels) {
  const std::int64_t lanes = vector_lanes();
  return lanes == 16 && channels <= 8 ? VOXGRAD_DISPATCH_BY_LANES(8, count_lanes)() : lanes;
}

}  // namespace voxgrad::kernels
#endif
