// Checks of arguments that many ops share. `op` starts the message; `role` names the argument in it.
#pragma once
#include <cstdint>
#include <string_view>
#include <voxgrad/tensor.hpp>

#include "fail.hpp"
#include "precision.hpp"

namespace voxgrad {

void check_defined(std::string_view op, std::string_view role, const Tensor& tensor);
/// Defined, and of a float dtype.
void check_floating(std::string_view op, std::string_view role, const Tensor& tensor);
/// Defined, and of this dtype.
void check_dtype(std::string_view op, std::string_view role, const Tensor& tensor, DType dtype);
/// Defined, and a float that is computed in the same precision as `dtype`: float32 and the half types go together.
void check_precision(std::string_view op, std::string_view role, const Tensor& tensor, DType dtype);
/// Defined, and of this shape.
void check_shape(std::string_view op, std::string_view role, const Tensor& tensor, const Shape& shape);

/// A setting that is finite, and `least` or more.
void check_at_least(std::string_view op, std::string_view setting, double value, double least);
/// A setting from 0 to 1.
void check_fraction(std::string_view op, std::string_view setting, double value);

/// `axis` as a number in [0, rank): negative axes count from the end.
std::int64_t checked_axis(std::string_view op, std::int64_t axis, std::int64_t rank);

}  // namespace voxgrad
