#include <algorithm>
#include <voxgrad/compare.hpp>
#include <voxgrad/reduce.hpp>
#include <voxgrad/tape.hpp>

#include "arguments/labels.hpp"
#include "arguments/operands.hpp"
#include "checks.hpp"
#include "hook_ops.hpp"
#include "kernels/map.hpp"

namespace voxgrad {
namespace {

using kernels::Formula;

Tensor compare(const char* op, Formula formula, const Operands& in, bool swapped = false) {
  // A number is rounded as the tensor's elements were, so that a float16 made from 0.1 equals 0.1.
  const auto rounded = [&](const Tensor& x) { return is_half(in.dtype) && x.dim() == 0 ? x.detach().to(in.dtype) : x; };
  const Tensor mask =
      kernels::map(formula, in.working_dtype(), {rounded(swapped ? in.b : in.a), rounded(swapped ? in.a : in.b)});
  return record(op, {in.a, in.b}, mask, {}, nullptr);
}

// As numbers, "and" is the minimum of two masks, and "or" is the maximum.
Tensor combine(const char* op, Formula formula, const Tensor& a, const Tensor& b) {
  check_dtype(op, "the first mask", a, DType::Bool);
  check_dtype(op, "the second mask", b, DType::Bool);
  const Operands in(op, a, b);
  return record(op, {a, b}, kernels::map(formula, DType::Float32, {a, b}).to(DType::Bool), {}, nullptr);
}

}  // namespace

Tensor operator==(const TensorOrScalar& a, const TensorOrScalar& b) {
  return compare("eq", Formula::Equal, {"eq", a, b});
}
Tensor operator!=(const TensorOrScalar& a, const TensorOrScalar& b) {
  return compare("ne", Formula::NotEqual, {"ne", a, b});
}
Tensor operator<(const TensorOrScalar& a, const TensorOrScalar& b) {
  return compare("lt", Formula::Less, {"lt", a, b});
}
Tensor operator<=(const TensorOrScalar& a, const TensorOrScalar& b) {
  return compare("le", Formula::LessEqual, {"le", a, b});
}
Tensor operator>(const TensorOrScalar& a, const TensorOrScalar& b) {
  return compare("gt", Formula::Less, {"gt", a, b}, /*swapped=*/true);
}
Tensor operator>=(const TensorOrScalar& a, const TensorOrScalar& b) {
  return compare("ge", Formula::LessEqual, {"ge", a, b}, /*swapped=*/true);
}

Tensor isnan(const Tensor& x) { return compare("isnan", Formula::NotEqual, {"isnan", x, x}); }

Tensor operator&(const Tensor& a, const Tensor& b) { return combine("and", Formula::Minimum, a, b); }
Tensor operator|(const Tensor& a, const Tensor& b) { return combine("or", Formula::Maximum, a, b); }

Tensor operator~(const Tensor& mask) {
  check_dtype("not", "the mask", mask, DType::Bool);
  return compare("not", Formula::Equal, {"not", mask, 0.0});
}

// dy goes to whichever was chosen.
Tensor where(const Tensor& mask, const TensorOrScalar& a, const TensorOrScalar& b) {
  check_dtype("where", "the mask", mask, DType::Bool);
  const Operands in("where", a, b);
  broadcast_shapes("where", mask.shape(), broadcast_shapes("where", in.a.shape(), in.b.shape()));
  const Tensor y = kernels::map(Formula::Where, in.working_dtype(), {mask, in.a, in.b}).to(in.dtype);
  const auto hook = [a_shape = in.a.shape(), b_shape = in.b.shape()](Backward& back) {
    if (back.needs(1)) back.give(1, sum_to(where(back.saved(0), back.dy(), 0), a_shape));
    if (back.needs(2)) back.give(2, sum_to(where(back.saved(0), 0, back.dy()), b_shape));
  };
  return record("where", {mask, in.a, in.b}, y, {.saved = {mask}, .higher_order = true}, hook);
}

Tensor one_hot(const Tensor& labels, std::int64_t num_classes) {
  check_defined("one_hot", "labels", labels);
  if (num_classes == -1 && labels.numel() > 0) {
    num_classes = static_cast<std::int64_t>(std::max(0.0, amax(labels.detach().to(DType::Int32)).item())) + 1;
  }
  if (num_classes < 1) fail("one_hot: expected at least 1 class, but got {}", num_classes);
  const Tensor whole = checked_labels("one_hot", labels, num_classes);
  return (whole.unsqueeze(-1) == arange(num_classes)).to(DType::Int32);
}

}  // namespace voxgrad
