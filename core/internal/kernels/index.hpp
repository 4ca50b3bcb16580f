// Moving elements along one axis. An `index` is Int32, has been checked, and may have any strides.
#pragma once
#include <cstdint>
#include <voxgrad/tensor.hpp>

namespace voxgrad::kernels {

/// y[..., i, ...] = x[..., index[..., i, ...], ...], for float32 or float64. y is shaped like the index.
Tensor gather(const Tensor& x, std::int64_t axis, const Tensor& index);

/// y[..., index[..., i, ...], ...] += source[..., i, ...], in the order of i. The source is shaped like the index.
void scatter_add(const Tensor& y, std::int64_t axis, const Tensor& index, const Tensor& source);

/// Int32 (..., classes): 1 at each label, and 0 elsewhere.
Tensor one_hot(const Tensor& labels, std::int64_t classes);

/// Replaces each float64 element with the sum of those up to it.
void cumsum_in_place(const Tensor& x, std::int64_t axis);

/// The positions of the k largest or smallest float64 elements, the most extreme first. NaN is the largest of all, and
/// equal elements keep their order.
Tensor top_indices(const Tensor& x, std::int64_t axis, std::int64_t k, bool largest);

}  // namespace voxgrad::kernels
