#include "kernels/conv/winograd_transforms.hpp"

#include <utility>

#include "kernels/conv/winograd_schemes.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/conv/winograd_transforms.cpp"
#include <hwy/foreach_target.h>  // must come before highway.h

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace voxgrad::kernels::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Tag = hn::ScalableTag<float>;
using Vector = hn::Vec<Tag>;

constexpr SmallMatrix matrix_of(const Scheme& scheme, Transform transform) {
  switch (transform) {
    case Transform::Input: return scheme.input;
    case Transform::Weight: return scheme.weight;
    case Transform::Output: return scheme.output;
    case Transform::OutputTransposed: return scheme.output.transposed();
    default: return scheme.weight.transposed();
  }
}

template <int Index, Transform Kind>
constexpr SmallMatrix matrix = matrix_of(schemes[Index], Kind);

/// The column that a row's sum starts from: one that holds a 1 and so needs no multiplication, if there is any.
constexpr int first_term(const SmallMatrix& m, int row) {
  int first = 0;
  for (int column = m.columns - 1; column >= 0; --column) {
    if (m.at[row][column] == 1) return column;
    if (m.at[row][column] != 0) first = column;
  }
  return first;
}

/// sum + M[Row][Column...] * x[Column...]. The matrix is known to the compiler, so its zeros cost nothing.
template <const SmallMatrix& M, int Row, int Column = 0>
HWY_INLINE Vector add_terms(const Vector* x, Vector sum) {
  if constexpr (Column == M.columns) {
    return sum;
  } else {
    constexpr float factor = Column == first_term(M, Row) ? 0 : M.at[Row][Column];
    if constexpr (factor == 1) {
      sum = hn::Add(sum, x[Column]);
    } else if constexpr (factor == -1) {
      sum = hn::Sub(sum, x[Column]);
    } else if constexpr (factor > 0) {
      sum = hn::MulAdd(hn::Set(Tag(), factor), x[Column], sum);
    } else if constexpr (factor < 0) {  // a factor and its negative share a register
      sum = hn::NegMulAdd(hn::Set(Tag(), -factor), x[Column], sum);
    }
    return add_terms<M, Row, Column + 1>(x, sum);
  }
}

template <const SmallMatrix& M, int Row = 0>
HWY_INLINE void store_rows(const Vector* x, float* to, std::int64_t step) {
  constexpr int first = first_term(M, Row);
  constexpr float factor = M.at[Row][first];
  const Vector start = factor == 1 ? x[first] : hn::Mul(hn::Set(Tag(), factor), x[first]);
  hn::StoreU(add_terms<M, Row>(x, start), Tag(), to);
  if constexpr (Row + 1 < M.rows) store_rows<M, Row + 1>(x, to + step, step);
}

template <const SmallMatrix& M>
void apply(const Lines& from_lines, const Lines& to_lines, const Loops& counts) {
  const Lines from = from_lines;  // copies, which the stores below cannot alias
  const Lines to = to_lines;
  const Loops loops = counts;
  for (std::int64_t o = 0; o < loops.outer; ++o) {
    for (std::int64_t i = 0; i < loops.inner; ++i) {
      const float* in = from.data + o * from.outer + i * from.inner;
      float* out = to.data + o * to.outer + i * to.inner;
      for (const float* const end = in + loops.width; in != end; in += hn::Lanes(Tag()), out += hn::Lanes(Tag())) {
        Vector x[M.columns];
        for (int column = 0; column < M.columns; ++column) x[column] = hn::LoadU(Tag(), in + column * from.element);
        store_rows<M>(x, out, to.element);
      }
    }
  }
}

template <int Index = 0>
TransformFunction function_of(int scheme, Transform transform) {
  if constexpr (Index + 1 < std::ssize(schemes)) {
    if (scheme > Index) return function_of<Index + 1>(scheme, transform);
  }
  if (transform == Transform::Input) return apply<matrix<Index, Transform::Input>>;
  if (transform == Transform::Weight) return apply<matrix<Index, Transform::Weight>>;
  if (transform == Transform::Output) return apply<matrix<Index, Transform::Output>>;
  if constexpr (schemes[Index].axis.up == 1) {  // the weight gradient always goes from x to y
    if (transform == Transform::OutputTransposed) return apply<matrix<Index, Transform::OutputTransposed>>;
    return apply<matrix<Index, Transform::WeightTransposed>>;
  }
  return nullptr;
}

TransformFunction find_function(int scheme, Transform transform) { return function_of(scheme, transform); }

}  // namespace
}  // namespace voxgrad::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxgrad::kernels {

HWY_EXPORT(find_function);

TransformFunction transform_function(int scheme, Transform transform) {
  return HWY_DYNAMIC_DISPATCH(find_function)(scheme, transform);
}

}  // namespace voxgrad::kernels
#endif
