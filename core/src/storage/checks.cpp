#include "checks.hpp"
#include <cmath>

namespace voxgrad {

void check_defined(std::string_view op, std::string_view role, const Tensor& tensor) {
  if (!tensor.defined()) fail("{}: {} is an undefined tensor", op, role);
}

void check_floating(std::string_view op, std::string_view role, const Tensor& tensor) {
  check_defined(op, role, tensor);
  if (!is_floating_point(tensor.dtype())) {
    fail("{}: {} must be a float such as float32, but is {}; convert it with to()", op, role,
         to_string(tensor.dtype()));
  }
}

void check_dtype(std::string_view op, std::string_view role, const Tensor& tensor, DType dtype) {
  check_defined(op, role, tensor);
  if (tensor.dtype() != dtype) {
    fail("{}: {} must be {}, but is {}; convert it with to()", op, role, to_string(dtype), to_string(tensor.dtype()));
  }
}

void check_precision(std::string_view op, std::string_view role, const Tensor& tensor, DType dtype) {
  check_defined(op, role, tensor);
  if (!is_floating_point(tensor.dtype()) || working_dtype(tensor.dtype()) != working_dtype(dtype)) {
    check_dtype(op, role, tensor, dtype);
  }
}

void check_shape(std::string_view op, std::string_view role, const Tensor& tensor, const Shape& shape) {
  check_defined(op, role, tensor);
  if (tensor.shape() != shape) {
    fail("{}: {} must have shape {}, but has {}", op, role, to_string(shape), to_string(tensor.shape()));
  }
}

void check_at_least(std::string_view op, std::string_view setting, double value, double least) {
  if (std::isfinite(value) && value >= least) return;
  fail("{}: {} must be a number from {} up, but is {}", op, setting, least, value);
}

void check_fraction(std::string_view op, std::string_view setting, double value) {
  if (!(value >= 0 && value <= 1)) fail("{}: {} must be from 0 to 1, but is {}", op, setting, value);
}

std::int64_t checked_axis(std::string_view op, std::int64_t axis, std::int64_t rank) {
  if (rank == 0) fail("{}: a scalar has no axes, but got axis {}", op, axis);
  if (axis < -rank || axis >= rank) fail("{}: expected an axis from {} to {}, but got {}", op, -rank, rank - 1, axis);
  return axis < 0 ? axis + rank : axis;
}

}  // namespace voxgrad
