// A matrix product is a 1x1x1 convolution: the rows of `a` are M voxels of K channels, and `b` is the weight. So the
// convolution kernels serve, and there is no second matrix kernel to tune.
#include "kernels/matmul.hpp"

#include <voxgrad/kernels.hpp>
#include <voxgrad/parallel.hpp>

#include "kernels/dispatch.hpp"
#include "layout.hpp"

namespace voxgrad::kernels {
namespace {

// With this many matrices, threads take whole ones and do not share each.
constexpr std::int64_t many_matrices = 8;

// Matrix i of a stack, as the operand of a convolution.
template <class T>
class Stack {
 public:
  explicit Stack(Tensor matrices) : first_(matrices.strided_data<T>()), steps_(matrices.strides()) {}

  // (1, columns, 1, 1, rows)
  auto as_volume(std::int64_t i) const { return matrix(i, {0, steps_[2], 0, 0, steps_[1]}); }
  // (columns, rows, 1, 1, 1)
  auto as_weight(std::int64_t i) const { return matrix(i, {steps_[2], steps_[1], 0, 0, 0}); }

 private:
  std::conditional_t<std::is_const_v<T>, ConstBuffer, Buffer> matrix(std::int64_t i, const Strides& strides) const {
    return {first_ + i * steps_[0], strides};
  }

  T* first_;
  Shape steps_;
};

// Calls `pass(geometry, i)` for each of `count` products (M, K) x (K, N).
template <class Body>
void for_each_product(std::int64_t count, std::int64_t m, std::int64_t k, std::int64_t n, const Body& pass) {
  const ConvGeometry geometry = ConvGeometry::conv3d({1, k, 1, 1, m}, {n, k, 1, 1, 1});
  if (count >= many_matrices) return parallel_for(count, [&](std::int64_t i) { pass(geometry, i); });
  for (std::int64_t i = 0; i < count; ++i) pass(geometry, i);
}

}  // namespace

Tensor matmul_output(const Tensor& a, const Tensor& b, const Tensor& bias) {
  Tensor y = empty({a.size(0), a.size(1), b.size(2)}, a.dtype());
  if (a.numel() == 0 || b.numel() == 0) return bias.defined() ? y.copy_(bias) : y.fill_(0);
  with_float_type(y.dtype(), [&]<class T>() {
    const Stack<const T> left(a);
    const Stack<const T> right(b);
    const Stack<T> result(y);
    const ConstBuffer shift =
        bias.defined() ? ConstBuffer(bias.strided_data<T>(), Strides{bias.strides()[0]}) : ConstBuffer();
    for_each_product(a.size(0), a.size(1), a.size(2), b.size(2), [&](const ConvGeometry& geometry, std::int64_t i) {
      conv_output(geometry, left.as_volume(i), right.as_weight(i), shift, result.as_volume(i));
    });
  });
  return y;
}

Tensor matmul_left_grad(const Tensor& dy, const Tensor& b) { return matmul_output(dy, b.detach().transpose(1, 2), {}); }

Tensor matmul_right_grad(const Tensor& dy, const Tensor& a, const Shape& b_order) {
  Tensor db = empty_in_order({a.size(0), a.size(2), dy.size(2)}, b_order, a.dtype());
  if (a.numel() == 0 || dy.numel() == 0) return db.fill_(0);
  with_float_type(db.dtype(), [&]<class T>() {
    const Stack<const T> left(a);
    const Stack<const T> upstream(dy);
    const Stack<T> result(db);
    for_each_product(a.size(0), a.size(1), a.size(2), dy.size(2), [&](const ConvGeometry& geometry, std::int64_t i) {
      conv_weight_grad(geometry, upstream.as_volume(i), left.as_volume(i), result.as_weight(i));
    });
  });
  return db;
}

}  // namespace voxgrad::kernels
