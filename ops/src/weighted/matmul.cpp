#include <voxgrad/matmul.hpp>
#include <voxgrad/tape.hpp>

#include "arguments/operands.hpp"
#include "checks.hpp"
#include "kernels/copy.hpp"
#include "kernels/matmul.hpp"
#include "layout.hpp"

namespace voxgrad {
namespace {

Shape leading(const Shape& shape, std::int64_t dropped) { return {shape.begin(), shape.end() - dropped}; }

Shape followed_by(Shape shape, const Shape& more) {
  shape.insert(shape.end(), more.begin(), more.end());
  return shape;
}

// All of x (..., K) as one matrix (1, M, K).
Tensor as_rows(const Tensor& x) { return x.detach().reshape({1, count_elements(leading(x.shape(), 1)), x.size(-1)}); }

// x (..., M, K), broadcast over `batch`, as (B, M, K).
Tensor as_stack(const Tensor& x, const Shape& batch) {
  return x.detach()
      .expand(followed_by(batch, {x.size(-2), x.size(-1)}))
      .reshape({count_elements(batch), x.size(-2), x.size(-1)});
}

Tensor transposed(const Tensor& stack) { return stack.transpose(1, 2); }

// y = x weight^T + bias.  dx = dy weight;  dweight = dy^T x;  dbias sums dy over the rows.
Tensor times_transposed(const char* op, const Tensor& x, const Tensor& weight, const Tensor& bias) {
  const Shape shape = followed_by(leading(x.shape(), 1), {weight.size(0)});
  const Tensor y = kernels::matmul(as_rows(x), transposed(as_rows(weight)), bias).reshape(shape);
  return record(op, {x, weight, bias}, y, {.saved = {x, weight}}, [](Backward& back) {
    const Tensor dy = as_rows(back.dy());
    const Tensor& input = back.saved(0);
    if (back.needs(0)) back.give(0, kernels::matmul(dy, as_rows(back.saved(1))).reshape(input.shape()));
    if (back.needs(1)) back.give(1, kernels::matmul(transposed(dy), as_rows(input)).squeeze(0));
    if (back.needs(2)) back.give(2, kernels::sum_to(dy, {dy.size(2)}));
  });
}

// y = a b.  da = dy b^T;  db = a^T dy;  each is summed over the axes along which it was broadcast.
Tensor times_stack(const Tensor& a, const Tensor& b) {
  const Shape batch = broadcast_shapes("matmul", leading(a.shape(), 2), leading(b.shape(), 2));
  const auto unstacked = [batch](const Tensor& stack) {
    return stack.reshape(followed_by(batch, {stack.size(1), stack.size(2)}));
  };
  const Tensor y = unstacked(kernels::matmul(as_stack(a, batch), as_stack(b, batch)));
  return record("matmul", {a, b}, y, {.saved = {a, b}}, [batch, unstacked](Backward& back) {
    const Tensor dy = as_stack(back.dy(), batch);
    const Tensor& left = back.saved(0);
    const Tensor& right = back.saved(1);
    if (back.needs(0)) {
      const Tensor da = kernels::matmul(dy, transposed(as_stack(right, batch)));
      back.give(0, kernels::sum_to(unstacked(da), left.shape()));
    }
    if (back.needs(1)) {
      const Tensor db = kernels::matmul(transposed(as_stack(left, batch)), dy);
      back.give(1, kernels::sum_to(unstacked(db), right.shape()));
    }
  });
}

}  // namespace

Tensor matmul(const Tensor& a, const Tensor& b) {
  check_floating("matmul", "the left operand", a);
  check_dtype("matmul", "the right operand", b, a.dtype());
  if (a.dim() == 0 || b.dim() == 0 || a.size(-1) != b.size(b.dim() == 1 ? 0 : -2)) {
    fail("matmul: expected shapes (..., M, K) and (..., K, N), but got {} and {}", to_string(a.shape()),
         to_string(b.shape()));
  }
  if (b.dim() == 1) return times_transposed("matmul", a, b.unsqueeze(0), {}).squeeze(-1);
  if (b.dim() == 2) return times_transposed("matmul", a, b.transpose(0, 1), {});
  return a.dim() == 1 ? times_stack(a.unsqueeze(0), b).squeeze(-2) : times_stack(a, b);
}

Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& bias) {
  check_floating("linear", "input", x);
  check_dtype("linear", "weight", weight, x.dtype());
  if (x.dim() == 0 || weight.dim() != 2 || x.size(-1) != weight.size(1)) {
    fail("linear: expected an input (..., I) and a weight (O, I), but got {} and {}", to_string(x.shape()),
         to_string(weight.shape()));
  }
  if (bias.defined()) {
    check_dtype("linear", "bias", bias, x.dtype());
    check_shape("linear", "bias", bias, {weight.size(0)});
  }
  return times_transposed("linear", x, weight, bias);
}

}  // namespace voxgrad
