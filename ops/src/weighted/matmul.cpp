#include <voxgrad/matmul.hpp>

#include "arguments/operands.hpp"
#include "checks.hpp"
#include "hook_ops.hpp"
#include "kernels/matmul.hpp"
#include "layout.hpp"
#include "op_descriptor.hpp"

namespace voxgrad {
namespace {

constexpr OpDescriptor matmul_op = {"matmul", Batch::Matmul, Window::Everything};
constexpr OpDescriptor linear_op = {"linear", Batch::Dense, Window::Everything};

Shape leading(const Shape& shape, std::int64_t dropped) { return {shape.begin(), shape.end() - dropped}; }

Shape followed_by(Shape shape, const Shape& more) {
  shape.insert(shape.end(), more.begin(), more.end());
  return shape;
}

// All of x (..., K) as one matrix (M, K).
Tensor as_matrix(const Tensor& x) { return x.reshape({count_elements(leading(x.shape(), 1)), x.size(-1)}); }

// x (..., M, K), broadcast over `batch`, as (B, M, K).
Tensor as_stack(const Tensor& x, const Shape& batch) {
  return x.detach()
      .expand(followed_by(batch, {x.size(-2), x.size(-1)}))
      .reshape({count_elements(batch), x.size(-2), x.size(-1)});
}

Tensor transposed(const Tensor& matrices) { return matrices.transpose(-1, -2); }

// y = x weight^T + bias.  dx = dy weight;  dweight = dy^T x;  dbias sums dy over the rows.
Tensor times_transposed(const OpDescriptor& op, const Tensor& x, const Tensor& weight, const Tensor& bias) {
  const Shape shape = followed_by(leading(x.shape(), 1), {weight.size(0)});
  const Tensor rows = as_stack(as_matrix(x.detach()), {});
  const Tensor y = kernels::matmul(rows, transposed(as_stack(weight, {})), bias)
                       .to(product_dtype(x.dtype(), weight.dtype()))
                       .reshape(shape);
  return record(op, {x, weight, bias}, y, {.saved = {x, weight}}, [](Backward& back) {
    const Tensor dy = back.dy().to(working_dtype(back.dy().dtype()));  // so that a float32 weight's is never rounded
    if (back.needs(0)) back.give(0, matmul(dy, back.saved(1)));
    if (back.needs(1)) back.give(1, matmul(transposed(as_matrix(dy)), as_matrix(back.saved(0))));
    if (back.needs(2)) back.give(2, sum_to(dy, {dy.size(-1)}));
  });
}

// y = a b.  da = dy b^T;  db = a^T dy;  each is summed over the axes along which it was broadcast.
Tensor times_stack(const Tensor& a, const Tensor& b) {
  const Shape batch = broadcast_shapes("matmul", leading(a.shape(), 2), leading(b.shape(), 2));
  const Tensor y = kernels::matmul(as_stack(a, batch), as_stack(b, batch))
                       .to(product_dtype(a.dtype(), b.dtype()))
                       .reshape(followed_by(batch, {a.size(-2), b.size(-1)}));
  return record(matmul_op, {a, b}, y, {.saved = {a, b}}, [](Backward& back) {
    const Tensor& left = back.saved(0);
    const Tensor& right = back.saved(1);
    if (back.needs(0)) back.give(0, sum_to(matmul(back.dy(), transposed(right)), left.shape()));
    if (back.needs(1)) back.give(1, sum_to(matmul(transposed(left), back.dy()), right.shape()));
  });
}

}  // namespace

Tensor matmul(const Tensor& a, const Tensor& b) {
  const OpScope scope(matmul_op);
  check_floating("matmul", "the left operand", a);
  check_precision("matmul", "the right operand", b, a.dtype());
  if (a.dim() == 0 || b.dim() == 0 || a.size(-1) != b.size(b.dim() == 1 ? 0 : -2)) {
    fail("matmul: expected shapes (..., M, K) and (..., K, N), but got {} and {}", to_string(a.shape()),
         to_string(b.shape()));
  }
  if (b.dim() == 1) return times_transposed(matmul_op, a, b.unsqueeze(0), {}).squeeze(-1);
  if (b.dim() == 2) return times_transposed(matmul_op, a, b.transpose(0, 1), {});
  return a.dim() == 1 ? times_stack(a.unsqueeze(0), b).squeeze(-2) : times_stack(a, b);
}

Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& bias) {
  const OpScope scope(linear_op);
  check_floating("linear", "input", x);
  check_precision("linear", "weight", weight, x.dtype());
  if (x.dim() == 0 || weight.dim() != 2 || x.size(-1) != weight.size(1)) {
    fail("linear: expected an input (..., I) and a weight (O, I), but got {} and {}", to_string(x.shape()),
         to_string(weight.shape()));
  }
  if (bias.defined()) {
    check_precision("linear", "bias", bias, x.dtype());
    check_shape("linear", "bias", bias, {weight.size(0)});
  }
  return times_transposed(linear_op, x, weight, bias);
}

}  // namespace voxgrad
