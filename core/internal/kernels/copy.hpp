// The element loops that Tensor and Tape themselves need. None checks its arguments or records anything.
#pragma once
#include <vector>
#include <voxgrad/tensor.hpp>

namespace voxgrad::kernels {

/// destination = source, converted. They have one shape, any strides, and do not overlap.
void copy(const Tensor& destination, const Tensor& source);

/// x itself if it already has this dtype and lies in `order` without gaps, and otherwise such a copy.
Tensor dense_in(const Tensor& x, const Shape& order, DType dtype);

/// The elements in logical order, and a contiguous tensor of them.
std::vector<double> values_of(const Tensor& x);
Tensor tensor_of(const std::vector<double>& values, const Shape& shape, DType dtype);

/// destination += source, for floats of one shape and dtype.
void add_into(const Tensor& destination, const Tensor& source);

/// Undoes broadcasting: sums floats over the axes that `shape` lacks or has as 1. Returns x if there are none.
/// Sums of half-precision numbers are float32.
Tensor sum_to(const Tensor& x, const Shape& shape);

/// Whether no element is NaN or infinite.
bool all_finite(const Tensor& x);

}  // namespace voxgrad::kernels
