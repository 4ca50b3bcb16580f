// How the two operands of an element-by-element op agree on a shape and a dtype.
#pragma once
#include <string_view>
#include <voxgrad/arguments.hpp>

#include "kernels/formula.hpp"
#include "op_descriptor.hpp"

namespace voxgrad {

/// The shape that both broadcast to. Throws if there is none.
Shape broadcast_shapes(std::string_view op, const Shape& a, const Shape& b);

struct Operands {
  /// Begins the op: checks both operands, and turns numbers into tensors without axes.
  Operands(const OpDescriptor& op, const TensorOrScalar& first, const TensorOrScalar& second);

  /// The float type to compute in: whole numbers use float64, which holds them exactly.
  DType working_dtype() const { return is_floating_point(dtype) ? dtype : DType::Float64; }
  /// formula(a, b), in `dtype`.
  Tensor apply(kernels::Formula formula) const;

  OpScope scope;
  Tensor a;
  Tensor b;
  DType dtype = DType::Int32;  ///< of an arithmetic result
};

/// `x` if `wanted`, and otherwise undefined: for saving only what a hook will read.
inline Tensor keep_if(bool wanted, const Tensor& x) { return wanted ? x : Tensor(); }

}  // namespace voxgrad
