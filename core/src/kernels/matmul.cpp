// A matrix product is a 1x1x1 convolution, so there is no second matrix kernel to tune. Any of the product's three
// axes can stand for the voxels:
//
//   M   y = a b        the output pass: a is the volume, and b the weight
//   N   y^T = b^T a^T  the output pass: b^T is the volume, and a^T the weight
//   K   y = a b        the weight gradient: a^T is the volume, and b its output's gradient
//
// The kernels read a channels-last volume where it lies, but repack a weight. So the voxels are the axis that is
// outermost in the largest matrix: a wide layer at a small batch then never has its weight copied.
#include "kernels/matmul.hpp"

#include <algorithm>
#include <voxgrad/kernels.hpp>
#include <voxgrad/parallel.hpp>

#include "kernels/copy.hpp"
#include "kernels/dispatch.hpp"
#include "kernels/half_tensors.hpp"
#include "layout.hpp"

namespace voxgrad::kernels {
namespace {

// With this many matrices, threads take whole ones and do not share each.
constexpr std::int64_t many_matrices = 8;

template <class T>
struct Matrix {
  using AsOperand = std::conditional_t<std::is_const_v<T>, ConstBuffer, Buffer>;

  Matrix transposed() const { return {first, columns, rows, column_step, row_step}; }
  bool lies_by_rows() const { return columns == 1 || (rows > 1 && row_step >= column_step); }

  AsOperand as_volume() const { return {first, Strides{0, column_step, 0, 0, row_step}}; }  // (1, columns, 1, 1, rows)
  AsOperand as_weight() const { return {first, Strides{column_step, row_step, 0, 0, 0}}; }  // (columns, rows, 1, 1, 1)

  T* first;
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t row_step;
  std::int64_t column_step;
};

template <class T>
Matrix<T> matrix_of(const Tensor& stack, T* first, std::int64_t i) {
  const Shape& steps = stack.strides();
  return {first + i * steps[0], stack.size(1), stack.size(2), steps[1], steps[2]};
}

template <class T>
void multiply(const Matrix<const T>& a, const Matrix<const T>& b, const Matrix<T>& y, const Options& options) {
  const std::int64_t m = a.rows;
  const std::int64_t k = a.columns;
  const std::int64_t n = b.columns;
  const auto geometry = [](std::int64_t voxels, std::int64_t in, std::int64_t out) {
    return ConvGeometry::conv3d({1, in, 1, 1, voxels}, {out, in, 1, 1, 1});
  };
  const bool y_is_largest = k <= std::min(m, n);
  const bool a_is_largest = !y_is_largest && m >= n;
  if (y_is_largest || (a_is_largest && a.lies_by_rows())) {
    conv_output(geometry(m, k, n), a.as_volume(), b.as_weight(), {}, y.as_volume(), options);
  } else if (!a_is_largest && !b.lies_by_rows()) {
    conv_output(geometry(n, k, m), b.transposed().as_volume(), a.transposed().as_weight(), {},
                y.transposed().as_volume(), options);
  } else {
    conv_weight_grad(geometry(k, m, n), b.as_volume(), a.transposed().as_volume(), y.as_weight(), options);
  }
}

}  // namespace

Tensor matmul(const Tensor& a, const Tensor& b, const Tensor& bias) {
  if (is_half(a.dtype()) || is_half(b.dtype())) return matmul(widened(a), widened(b), bias);
  const std::int64_t count = a.size(0);
  Tensor y = empty({count, a.size(1), b.size(2)}, a.dtype());
  const bool has_no_terms = a.numel() == 0 || b.numel() == 0;
  if (bias.defined() || has_no_terms)
    copy(y, broadcast_view("matmul", bias.defined() ? bias : tensor_of({0}, {}, y.dtype()), y.shape()));
  if (has_no_terms) return y;

  with_float_type(y.dtype(), [&]<class T>() {
    T* const results = elements_to_write<T>(y);
    const auto one = [&](std::int64_t i) {
      multiply<T>(matrix_of(a, elements_of<T>(a), i), matrix_of(b, elements_of<T>(b), i), matrix_of(y, results, i),
                  {.accumulate = bias.defined()});
    };
    if (count >= many_matrices) return parallel_for(count, one);
    for (std::int64_t i = 0; i < count; ++i) one(i);
  });
  return y;
}

}  // namespace voxgrad::kernels
