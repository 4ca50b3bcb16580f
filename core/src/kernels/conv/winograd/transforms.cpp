#include "kernels/conv/winograd/transforms.hpp"

#include <utility>

#include "kernels/conv/gemm/block_sizes.hpp"
#include "kernels/conv/winograd/schemes.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/conv/winograd/transforms.cpp"
#include <hwy/foreach_target.h>  // must come before highway.h

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace voxgrad::kernels::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Tag = hn::ScalableTag<float>;
using Vector = hn::Vec<Tag>;

/// A scheme's matrix in a form that is cheaper to apply. A polynomial's values at p and at -p are its even part plus
/// and minus its odd part. So `core` only works out those two parts, which takes half the terms, and each mirrored pair
/// of points is then their sum and their difference.
struct Factors {
  SmallMatrix core;
  std::array<bool, SmallMatrix::limit> mirrored;
  bool from_points;
  bool takes_norm;
};

constexpr bool goes_from_points(Transform transform) {
  return transform == Transform::Output || transform == Transform::WeightTransposed;
}

/// The transform's matrix with a row for each point. One that goes from the points multiplies by its transpose.
constexpr SmallMatrix matrix_of(const Scheme& scheme, Transform transform) {
  const bool is_weight = transform == Transform::Weight || transform == Transform::WeightTransposed;
  return transform == Transform::Input ? scheme.input : is_weight ? scheme.weight : scheme.output.transposed();
}

constexpr Factors factors_of(const Scheme& scheme, Transform transform) {
  const bool from_points = goes_from_points(transform);
  SmallMatrix m = matrix_of(scheme, transform);
  for (int point = 0; point < m.rows; ++point) {
    for (int column = 0; column < m.columns && scheme.mirrored[point]; ++column) {
      const double plus = m.at[point][column];
      const double minus = m.at[point + 1][column];
      m.at[point][column] = (plus + minus) / 2;
      m.at[point + 1][column] = (plus - minus) / 2;
    }
  }
  return {from_points ? m.transposed() : m, scheme.mirrored, from_points,
          takes_norm(scheme.axis, transform, hn::MaxLanes(Tag()))};
}

template <int Index, Transform Kind>
[[maybe_unused]] constexpr Factors factors = factors_of(schemes[Index], Kind);

/// The column that a row's sum starts from: one that holds a 1 and so needs no multiplication, if there is any.
constexpr int first_term(const SmallMatrix& m, int row) {
  int first = 0;
  for (int column = m.columns - 1; column >= 0; --column) {
    if (m.at[row][column] == 1) return column;
    if (m.at[row][column] != 0) first = column;
  }
  return first;
}

enum class Term { None, Plus, Minus, Positive, Negative };

/// The matrix is known to the compiler, so its zeros cost nothing, and its ones no multiplication.
[[maybe_unused]] constexpr Term term_at(const SmallMatrix& m, int row, int column) {
  const double factor = m.at[row][column];
  if (factor == 0 || column == first_term(m, row)) return Term::None;
  return factor == 1 ? Term::Plus : factor == -1 ? Term::Minus : factor > 0 ? Term::Positive : Term::Negative;
}

/// sum + factor * x. A factor and its negative share a register.
template <Term Kind>
HWY_INLINE Vector add_term(Vector sum, float factor, const Vector* x) {
  if constexpr (Kind == Term::Plus) sum = hn::Add(sum, *x);
  if constexpr (Kind == Term::Minus) sum = hn::Sub(sum, *x);
  if constexpr (Kind == Term::Positive) sum = hn::MulAdd(hn::Set(Tag(), factor), *x, sum);
  if constexpr (Kind == Term::Negative) sum = hn::NegMulAdd(hn::Set(Tag(), -factor), *x, sum);
  return sum;
}

/// One row of the core, times x.
template <const Factors& F, int Row, int... Column>
HWY_INLINE Vector row_times(const Vector* x, std::integer_sequence<int, Column...> /*all*/) {
  constexpr int first = first_term(F.core, Row);
  constexpr float factors_in_row[] = {static_cast<float>(F.core.at[Row][Column])...};
  Vector sum = x[first];
  if constexpr (factors_in_row[first] != 1) sum = hn::Mul(hn::Set(Tag(), factors_in_row[first]), sum);
  ((sum = add_term<term_at(F.core, Row, Column)>(sum, factors_in_row[Column], x + Column)), ...);
  return sum;
}

template <const Factors& F>
HWY_INLINE void load_columns(const float* from, std::int64_t step, Vector* x) {
#pragma GCC unroll 10
  for (int column = 0; column < F.core.columns; ++column) {
    x[column] = hn::LoadU(Tag(), from + column * step);
    if (!F.from_points || column == 0 || !F.mirrored[column - 1]) continue;
    const Vector sum = hn::Add(x[column - 1], x[column]);
    x[column] = hn::Sub(x[column - 1], x[column]);
    x[column - 1] = sum;
  }
}

template <const Factors& F, int Row = 0>
HWY_INLINE void store_rows(const Vector* x, float* to, std::int64_t step) {
  constexpr int rows = !F.from_points && F.mirrored[Row] ? 2 : 1;
  constexpr std::make_integer_sequence<int, F.core.columns> columns;
  const Vector first = row_times<F, Row>(x, columns);
  if constexpr (rows == 2) {
    const Vector second = row_times<F, Row + 1>(x, columns);
    hn::StoreU(hn::Add(first, second), Tag(), to + Row * step);
    hn::StoreU(hn::Sub(first, second), Tag(), to + (Row + 1) * step);
  } else {
    hn::StoreU(first, Tag(), to + Row * step);
  }
  if constexpr (Row + rows < F.core.rows) store_rows<F, Row + rows>(x, to, step);
}

/// Stores leave the core in order, so one that misses L1 holds up all the rest. Where each store fills a cache line of
/// its own, it pays to ask for the lines a little earlier.
template <const Factors& F>
HWY_INLINE void prefetch_rows(const float* to, std::int64_t step) {
  if constexpr (hn::MaxLanes(Tag()) == line_floats) {
    for (int row = 0; row < F.core.rows; ++row) __builtin_prefetch(to + row * step);
  }
}

/// A deferred norm on one vector of channels. The arithmetic is that of simd/norm.cpp, so the bits are too.
template <bool IsOn>
struct Normalizer {
  HWY_INLINE Normalizer(const DeferredNorm* norm, std::int64_t vector) {
    if constexpr (!IsOn) return;
    const float* const terms = norm->centres + vector * hn::Lanes(Tag());
    centre = hn::LoadU(Tag(), terms);
    scale = hn::LoadU(Tag(), terms + norm->term_step);
    shift = hn::LoadU(Tag(), terms + 2 * norm->term_step);
    slope = hn::Set(Tag(), norm->slope);
  }

  HWY_INLINE Vector operator()(Vector x) const {
    if constexpr (!IsOn) return x;
    const Vector z = hn::MulAdd(hn::Sub(x, centre), scale, shift);
    const Vector zero = hn::Zero(Tag());
    return hn::IfThenElse(hn::Lt(z, zero), hn::IfThenZeroElse(hn::Eq(slope, zero), hn::Mul(z, slope)), z);
  }

  Vector centre, scale, shift, slope;
};

template <const Factors& F, bool Normalizes = false>
void apply(const Lines& from_lines, const Lines& to_lines, const Int3& counts) {
  if constexpr (F.takes_norm && !Normalizes) {
    if (from_lines.norm != nullptr) return apply<F, true>(from_lines, to_lines, counts);
  }
  const Lines from = from_lines;  // copies, which the stores below cannot alias
  const Lines to = to_lines;
  const Int3 count = counts;
  for (std::int64_t d = 0; d < count.d; ++d) {
    for (std::int64_t h = 0; h < count.h; ++h) {
      const float* in = from.data + d * from.step.d + h * from.step.h;
      float* out = to.data + d * to.step.d + h * to.step.h;
      const Normalizer<Normalizes> normalize(from.norm, h);
      std::int64_t left = count.w;
      do {
        Vector x[F.core.columns];
        prefetch_rows<F>(out + prefetch_transform_lines * (Normalizes ? to.step.w : line_floats), to.element);
        load_columns<F>(in, from.element, x);
#pragma GCC unroll 10
        for (Vector& column : x) column = normalize(column);
        store_rows<F>(x, out, to.element);
        in += from.step.w;
        out += to.step.w;
      } while (--left != 0);
    }
  }
}

/// The same by the definition, one term at a time. It serves the target without vectors, which saves a third of the
/// time that this file takes to compile.
[[maybe_unused]] HWY_NOINLINE void apply_matrix(const Scheme& scheme, Transform transform, const Lines& from,
                                                const Lines& to, Int3 count) {
  const SmallMatrix m =
      goes_from_points(transform) ? matrix_of(scheme, transform).transposed() : matrix_of(scheme, transform);
  for_each_in({count.d, count.h, m.rows}, [&](Int3 at) {
    const float* const in = from.data + at.d * from.step.d + at.h * from.step.h;
    float* const out = to.data + at.d * to.step.d + at.h * to.step.h + at.w * to.element;
    for (std::int64_t w = 0; w < count.w; ++w) out[w * to.step.w] = 0;
    for (int column = 0; column < m.columns; ++column) {
      const auto factor = static_cast<float>(m.at[at.w][column]);
      if (factor == 0) continue;
      for (std::int64_t w = 0; w < count.w; ++w)
        out[w * to.step.w] += factor * in[column * from.element + w * from.step.w];
    }
  });
}

template <int Index, Transform Kind>
constexpr TransformFunction function_for() {
  if constexpr (hn::MaxLanes(Tag()) > 1) {
    return apply<factors<Index, Kind>>;
  } else {
    return [](const Lines& from, const Lines& to, const Int3& count) {
      apply_matrix(schemes[Index], Kind, from, to, count);
    };
  }
}

template <int Index = 0>
TransformFunction function_of(int scheme, Transform transform) {
  if constexpr (Index + 1 < std::ssize(schemes)) {
    if (scheme > Index) return function_of<Index + 1>(scheme, transform);
  }
  if (transform == Transform::Input) return function_for<Index, Transform::Input>();
  if (transform == Transform::Weight) return function_for<Index, Transform::Weight>();
  if (transform == Transform::Output) return function_for<Index, Transform::Output>();
  if constexpr (schemes[Index].axis.up == 1) {  // a strided weight gradient always goes from x to y
    if (transform == Transform::OutputTransposed) return function_for<Index, Transform::OutputTransposed>();
    return function_for<Index, Transform::WeightTransposed>();
  }
  return nullptr;
}

TransformFunction find_function(int scheme, Transform transform) { return function_of(scheme, transform); }

}  // namespace
}  // namespace voxgrad::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
#include "kernels/conv/gemm/dispatch_by_lanes.hpp"

namespace voxgrad::kernels {

HWY_EXPORT(find_function);

TransformFunction transform_function(int scheme, Transform transform, std::int64_t lanes) {
  return VOXGRAD_DISPATCH_BY_LANES(lanes, find_function)(scheme, transform);
}

}  // namespace voxgrad::kernels
#endif
