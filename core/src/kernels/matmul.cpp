// A large matrix product is a 1x1x1 convolution, whose kernels do the blocking for the caches. Any of its three
// axes can stand for the voxels:
//
//   M   y = a b        the output pass: a is the volume, and b the weight
//   N   y^T = b^T a^T  the output pass: b^T is the volume, and a^T the weight
//   K   y = a b        the weight gradient: a^T is the volume, and b its output's gradient
//
// The kernels read a channels-last volume where it lies, but repack a weight. So the voxels are the axis that is
// outermost in the largest matrix: a wide layer at a small batch then never has its weight copied.
//
// If b is small and a is not tall, planning a convolution would take longer than the product, which then goes to
// simd/products.hpp.
#include "kernels/matmul.hpp"

#include <algorithm>
#include <array>
#include <voxgrad/kernels.hpp>
#include <voxgrad/parallel.hpp>

#include "kernels/copy.hpp"
#include "kernels/dispatch.hpp"
#include "kernels/half_tensors.hpp"
#include "kernels/reader.hpp"
#include "kernels/simd/products.hpp"
#include "layout.hpp"
#include "partition.hpp"
#include "profile.hpp"

namespace voxgrad::kernels {
namespace {

// With this many matrices, threads take whole ones and do not share each.
constexpr std::int64_t many_matrices = 8;
// The most elements of a small b, which stays in L2 while the rows of a pass.
constexpr std::int64_t small_matrix = 1 << 15;
// With more floats than this in a and y, even a small b goes to the convolution, which prefetches them.
constexpr std::int64_t tall_floats = 1 << 19;
// The most multiply-adds of a tiny product, which take less time than the calls that a small one makes.
constexpr std::int64_t tiny_product = 128;
// Rows of a in one call of the small product, so that they stay in L1; and the multiply-adds of a task.
constexpr std::int64_t rows_in_a_call = 48;
constexpr std::int64_t terms_in_a_task = 1 << 19;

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

// `bias` is one row, or null.
template <class T>
void multiply(const Matrix<const T>& a, const Matrix<const T>& b, const T* bias, const Matrix<T>& y) {
  const std::int64_t m = a.rows;
  const std::int64_t k = a.columns;
  const std::int64_t n = b.columns;
  const auto geometry = [](std::int64_t voxels, std::int64_t in, std::int64_t out) {
    return ConvGeometry::conv3d({1, in, 1, 1, voxels}, {out, in, 1, 1, 1});
  };
  const bool y_is_largest = k <= std::min(m, n);
  const bool a_is_largest = !y_is_largest && m >= n;
  if (y_is_largest || (a_is_largest && a.lies_by_rows()))
    return conv_output(geometry(m, k, n), a.as_volume(), b.as_weight(), bias, y.as_volume());
  if (!a_is_largest && !b.lies_by_rows()) {
    conv_output(geometry(n, k, m), b.transposed().as_volume(), a.transposed().as_weight(), {},
                y.transposed().as_volume());
  } else {
    conv_weight_grad(geometry(k, m, n), b.as_volume(), a.transposed().as_volume(), y.as_weight());
  }
  if (bias != nullptr) simd::row_loops_of<T>().fold_into(Fold::Sum, {bias, m, n, 0}, y.first, y.row_step);
}

// The innermost loop runs across the matrices, since no axis of one is long enough to make a loop worthwhile.
template <class T>
void multiply_tiny(const Tensor& a, const Tensor& b, const Tensor& y) {
  constexpr std::int64_t abreast = 64;
  const Matrix<const T> left = matrix_of(a, elements_of<T>(a), 0);
  const Matrix<const T> right = matrix_of(b, elements_of<T>(b), 0);
  const std::int64_t a_next = a.strides()[0];
  const std::int64_t b_next = b.strides()[0];
  const std::int64_t y_next = left.rows * right.columns;
  T* const results = elements_to_write<T>(y);
  const Partition groups = Partition::at_most(a.size(0), 16 * abreast);
  parallel_for(groups.parts, [&](std::int64_t group) {
    for (std::int64_t first = groups.begin(group); first < groups.end(group); first += abreast) {
      const std::int64_t count = std::min(abreast, groups.end(group) - first);
      for (std::int64_t place = 0; place < y_next; ++place) {
        const T* row = left.first + first * a_next + place / right.columns * left.row_step;
        const T* column = right.first + first * b_next + place % right.columns * right.column_step;
        std::array<T, abreast> sums = {};
        for (std::int64_t k = 0; k < left.columns; ++k, row += left.column_step, column += right.row_step) {
          for (std::int64_t i = 0; i < count; ++i) sums[i] += row[i * a_next] * column[i * b_next];
        }
        for (std::int64_t i = 0; i < count; ++i) results[(first + i) * y_next + place] = sums[i];
      }
    }
  });
}

// Whether rows that lie this far apart would share only a few of the cache's sets.
bool is_crowded(std::int64_t step) { return step % 64 == 0; }

// A task takes several whole matrices, or some rows of one. It copies b and y where their rows do not fill vectors.
template <class T>
void multiply_small(const Tensor& a, const Tensor& b, const Tensor& bias, const Tensor& y) {
  const auto loops = std::get<simd::ProductLoops<T>>(simd::product_loops());
  const auto copy_rows = simd::row_loops_of<T>().copy;
  const Matrix<const T> left = matrix_of(a, elements_of<T>(a), 0);
  const Matrix<const T> right = matrix_of(b, elements_of<T>(b), 0);
  const std::int64_t a_next = a.strides()[0];
  const std::int64_t b_next = b.strides()[0];
  const std::int64_t depth = left.columns;
  const std::int64_t columns = right.columns;
  const std::int64_t width = round_up(columns, loops.lanes);
  const bool fills_vectors = width == columns;
  const bool packs = !fills_vectors || right.column_step != 1 || is_crowded(right.row_step);
  const T* const shifts = bias.defined() ? elements_of<T>(bias) : nullptr;
  T* const results = elements_to_write<T>(y);

  constexpr std::int64_t terms_of_a_call = 2048;  // what it costs to make one
  const std::int64_t rows_in_a_task =
      std::max(2 * rows_in_a_call, round_up(terms_in_a_task / (depth * width), rows_in_a_call));
  const std::int64_t shares = divide_up(left.rows, rows_in_a_task);
  const Partition groups =
      Partition::at_most(a.size(0), terms_in_a_task / (left.rows * depth * width + terms_of_a_call));
  const std::int64_t pitch = is_crowded(width) ? width + simd::max_lanes : width;
  parallel_for(groups.parts * shares, [&](std::int64_t task) {
    const auto scratch = allocate_scratch<T>((packs ? depth * pitch : 0) + rows_in_a_call * width);
    const simd::PaddedRows<T> padded = {scratch.get(), width};
    T* const packed = padded[rows_in_a_call];
    if (!fills_vectors) std::fill(padded.first, packed + depth * pitch, T(0));
    const std::int64_t begin = task % shares * rows_in_a_task;
    const std::int64_t end = std::min(left.rows, begin + rows_in_a_task);
    for (std::int64_t i = groups.begin(task / shares), last = groups.end(task / shares); i < last; ++i) {
      const T* const own = right.first + i * b_next;
      if (packs) copy_rows({own, depth, columns, right.row_step, right.column_step}, packed, pitch);
      for (std::int64_t row = begin; row < end; row += rows_in_a_call) {
        const std::int64_t rows = std::min(rows_in_a_call, end - row);
        T* const place = results + (i * left.rows + row) * columns;
        const simd::PaddedRows<T> sums = {fills_vectors ? place : padded.first, width};
        if (shifts != nullptr) copy_rows({shifts, rows, columns, 0}, sums.first, width);
        loops.multiply({left.first + i * a_next + row * left.row_step, rows, depth, left.row_step, left.column_step},
                       packs ? packed : own, packs ? pitch : right.row_step, sums, /*add=*/shifts != nullptr);
        if (!fills_vectors) copy_rows(padded.part(rows, columns), place, columns);
      }
    }
  });
  profile::note("small", 2.0 * static_cast<double>(y.numel()) * static_cast<double>(depth));
}

}  // namespace

Tensor matmul(const Tensor& a, const Tensor& b, const Tensor& bias) {
  if (is_half(a.dtype()) || is_half(b.dtype())) return matmul(widened(a), widened(b), bias);
  const std::int64_t count = a.size(0);
  Tensor y = empty({count, a.size(1), b.size(2)}, a.dtype());
  if (a.numel() == 0 || b.numel() == 0) {
    copy(y, broadcast_view("matmul", bias.defined() ? bias : tensor_of({0}, {}, y.dtype()), y.shape()));
    return y;
  }
  if (!bias.defined() && count >= many_matrices && a.size(1) * a.size(2) * b.size(2) <= tiny_product) {
    with_float_type(y.dtype(), [&]<class T>() { multiply_tiny<T>(a, b, y); });
    return y;
  }
  const Tensor shifts = bias.defined() ? dense_in(bias, {0}, y.dtype()) : bias;
  const bool is_tall = y.dtype() == DType::Float32 && a.strides()[2] == 1 &&
                       std::min(b.size(1), b.size(2)) >= simd::max_lanes &&
                       a.size(1) * (b.size(1) + b.size(2)) > tall_floats;
  if (!is_tall && b.size(1) * simd::round_up_to_vectors(b.size(2)) <= small_matrix) {
    with_float_type(y.dtype(), [&]<class T>() { multiply_small<T>(a, b, shifts, y); });
    return y;
  }

  with_float_type(y.dtype(), [&]<class T>() {
    T* const results = elements_to_write<T>(y);
    const T* const row = bias.defined() ? elements_of<T>(shifts) : nullptr;
    const auto one = [&](std::int64_t i) {
      multiply<T>(matrix_of(a, elements_of<T>(a), i), matrix_of(b, elements_of<T>(b), i), row,
                  matrix_of(y, results, i));
    };
    if (count >= many_matrices) return parallel_for(count, one);
    for (std::int64_t i = 0; i < count; ++i) one(i);
  });
  return y;
}

}  // namespace voxgrad::kernels
