#include <algorithm>
#include <voxgrad/compare.hpp>
#include <voxgrad/reduce.hpp>

#include "arguments/labels.hpp"
#include "arguments/operands.hpp"
#include "checks.hpp"
#include "hook_ops.hpp"
#include "kernels/index.hpp"
#include "kernels/map.hpp"
#include "op_descriptor.hpp"
#include "trace.hpp"

namespace voxgrad {
namespace {

using kernels::Formula;

// A mask has no gradient, so these are never on a tape. Only an export meets them.
constexpr OpDescriptor eq_op = {"eq"};
constexpr OpDescriptor ne_op = {"ne"};
constexpr OpDescriptor lt_op = {"lt"};
constexpr OpDescriptor le_op = {"le"};
constexpr OpDescriptor gt_op = {"gt"};
constexpr OpDescriptor ge_op = {"ge"};
constexpr OpDescriptor isnan_op = {"isnan"};
constexpr OpDescriptor and_op = {"and"};
constexpr OpDescriptor or_op = {"or"};
constexpr OpDescriptor not_op = {"not"};

Tensor compare(const OpDescriptor& op, Formula formula, const TensorOrScalar& a, const TensorOrScalar& b,
               bool swapped = false) {
  const Operands in(op, a, b);
  // A number is rounded as the tensor's elements were, so that a float16 made from 0.1 equals 0.1.
  const auto rounded = [&](const Tensor& x) { return is_half(in.dtype) && x.dim() == 0 ? x.detach().to(in.dtype) : x; };
  const Tensor mask =
      kernels::map(formula, in.working_dtype(), {rounded(swapped ? in.b : in.a), rounded(swapped ? in.a : in.b)});
  return record(op, {in.a, in.b}, mask, {}, nullptr);
}

// As numbers, "and" is the minimum of two masks, and "or" is the maximum.
Tensor combine(const OpDescriptor& op, Formula formula, const Tensor& a, const Tensor& b) {
  check_dtype(op, "the first mask", a, DType::Bool);
  check_dtype(op, "the second mask", b, DType::Bool);
  const Operands in(op, a, b);
  return record(op, {a, b}, kernels::map(formula, DType::Float32, {a, b}).to(DType::Bool), {}, nullptr);
}

}  // namespace

Tensor operator==(const TensorOrScalar& a, const TensorOrScalar& b) { return compare(eq_op, Formula::Equal, a, b); }
Tensor operator!=(const TensorOrScalar& a, const TensorOrScalar& b) { return compare(ne_op, Formula::NotEqual, a, b); }
Tensor operator<(const TensorOrScalar& a, const TensorOrScalar& b) { return compare(lt_op, Formula::Less, a, b); }
Tensor operator<=(const TensorOrScalar& a, const TensorOrScalar& b) { return compare(le_op, Formula::LessEqual, a, b); }
Tensor operator>(const TensorOrScalar& a, const TensorOrScalar& b) {
  return compare(gt_op, Formula::Less, a, b, /*swapped=*/true);
}
Tensor operator>=(const TensorOrScalar& a, const TensorOrScalar& b) {
  return compare(ge_op, Formula::LessEqual, a, b, /*swapped=*/true);
}

Tensor isnan(const Tensor& x) { return compare(isnan_op, Formula::NotEqual, x, x); }

Tensor operator&(const Tensor& a, const Tensor& b) { return combine(and_op, Formula::Minimum, a, b); }
Tensor operator|(const Tensor& a, const Tensor& b) { return combine(or_op, Formula::Maximum, a, b); }

Tensor operator~(const Tensor& mask) {
  check_dtype("not", "the mask", mask, DType::Bool);
  return compare(not_op, Formula::Equal, mask, 0.0);
}

// dy goes to whichever was chosen.
Tensor where(const Tensor& mask, const TensorOrScalar& a, const TensorOrScalar& b) {
  static constexpr OpDescriptor op = {"where", Batch::Elementwise};
  check_dtype(op, "the mask", mask, DType::Bool);
  const Operands in(op, a, b);
  broadcast_shapes("where", mask.shape(), broadcast_shapes("where", in.a.shape(), in.b.shape()));
  const Tensor y = kernels::map(Formula::Where, in.working_dtype(), {mask, in.a, in.b}).to(in.dtype);
  const auto hook = [a_shape = in.a.shape(), b_shape = in.b.shape()](Backward& back) {
    if (back.needs(1)) back.give(1, sum_to(where(back.saved(0), back.dy(), 0), a_shape));
    if (back.needs(2)) back.give(2, sum_to(where(back.saved(0), 0, back.dy()), b_shape));
  };
  return record(op, {mask, in.a, in.b}, y, {.saved = {mask}}, hook);
}

Tensor one_hot(const Tensor& labels, std::int64_t num_classes) {
  static constexpr OpDescriptor op = {"one_hot"};
  check_defined("one_hot", "labels", labels);
  if (num_classes == -1 && labels.numel() > 0) {
    num_classes = static_cast<std::int64_t>(std::max(0.0, amax(labels.detach().to(DType::Int32)).item())) + 1;
  }
  if (num_classes < 1) fail("one_hot: expected at least 1 class, but got {}", num_classes);
  const Tensor whole = checked_labels("one_hot", labels, num_classes);
  if (Trace::is_on()) return (whole.unsqueeze(-1) == arange(num_classes)).to(DType::Int32);  // for an export
  return record(op, {whole}, kernels::one_hot(whole, num_classes), {}, nullptr);
}

}  // namespace voxgrad
