// The element loops that Tensor and Tape themselves need. None checks its arguments or records anything.
#pragma once
#include <voxgrad/tensor.hpp>

namespace voxgrad::kernels {

/// destination = source, converted. They have one shape, any strides, and do not overlap.
void copy(Tensor destination, const Tensor& source);

/// destination += source, for floats of one shape and dtype.
void add_into(Tensor destination, const Tensor& source);

/// Undoes broadcasting: sums floats over the axes that `shape` lacks or has as 1. Returns x if there are none.
Tensor sum_to(const Tensor& x, const Shape& shape);

/// Whether no element is NaN or infinite.
bool all_finite(const Tensor& x);

}  // namespace voxgrad::kernels
