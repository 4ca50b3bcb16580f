#pragma once
#include <cstdint>
#include <voxgrad/tensor.hpp>

#include "fold.hpp"

namespace voxgrad::kernels {

/// Folds x over the axes where `shape`, which has x's rank, is 1. Floats give their `working_dtype`, and
/// the rest give float64.
Tensor reduce(Fold fold, const Tensor& x, const Shape& shape);

/// Where the first largest (`Fold::Max`) or smallest element lies along `axis`, or the first NaN if there is one.
/// The result is Int32, and keeps the axis with size 1.
Tensor find_extreme(Fold fold, const Tensor& x, std::int64_t axis);

}  // namespace voxgrad::kernels
