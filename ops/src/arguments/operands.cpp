#include "arguments/operands.hpp"

#include <algorithm>

#include "checks.hpp"
#include "kernels/map.hpp"

namespace voxgrad {

Shape broadcast_shapes(std::string_view op, const Shape& a, const Shape& b) {
  Shape shape = a.size() >= b.size() ? a : b;
  for (std::size_t back = 1; back <= std::min(a.size(), b.size()); ++back) {
    const std::int64_t size_a = a[a.size() - back];
    const std::int64_t size_b = b[b.size() - back];
    if (size_a != size_b && size_a != 1 && size_b != 1) {
      fail("{}: shapes {} and {} do not broadcast: from the last axis back, sizes must be equal or 1, but {} meets {}",
           op, to_string(a), to_string(b), size_a, size_b);
    }
    shape[shape.size() - back] = size_a == 1 ? size_b : size_a;
  }
  return shape;
}

Operands::Operands(const OpDescriptor& op, const TensorOrScalar& first, const TensorOrScalar& second) : scope(op) {
  bool has_fraction = false;
  for (const TensorOrScalar* operand : {&first, &second}) {
    if (operand->is_scalar()) {
      has_fraction |= !operand->is_whole();
      continue;
    }
    check_defined(op, operand == &first ? "the first operand" : "the second operand", operand->tensor());
    const DType own = operand->tensor().dtype();
    if (!is_floating_point(own)) continue;
    const bool is_second_float = is_floating_point(dtype);
    if (is_second_float && (first.tensor().dim() == 0) == (second.tensor().dim() == 0)) {
      dtype = promoted(dtype, own);
    } else if (!is_second_float || first.tensor().dim() == 0) {  // as in PyTorch, one without axes gives way
      dtype = own;
    }
  }
  const DType of_numbers = voxgrad::working_dtype(dtype);
  a = first.is_scalar() ? full({}, first.number(), of_numbers) : first.tensor();
  b = second.is_scalar() ? full({}, second.number(), of_numbers) : second.tensor();
  if (has_fraction && !is_floating_point(dtype)) dtype = DType::Float32;
  broadcast_shapes(op, a.shape(), b.shape());
}

Tensor Operands::apply(kernels::Formula formula) const {
  return kernels::map(formula, working_dtype(), {a, b}).to(dtype);
}

}  // namespace voxgrad
