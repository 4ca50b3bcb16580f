// Making masks and using them. Shapes broadcast; masks are Bool tensors, and have no gradients.
#pragma once
#include <cstdint>
#include <voxgrad/arguments.hpp>

namespace voxgrad {

/// Element by element, for any dtypes. To ask whether two handles are one tensor, use `is_same`.
Tensor operator==(const TensorOrScalar& a, const TensorOrScalar& b);
Tensor operator!=(const TensorOrScalar& a, const TensorOrScalar& b);
Tensor operator<(const TensorOrScalar& a, const TensorOrScalar& b);
Tensor operator<=(const TensorOrScalar& a, const TensorOrScalar& b);
Tensor operator>(const TensorOrScalar& a, const TensorOrScalar& b);
Tensor operator>=(const TensorOrScalar& a, const TensorOrScalar& b);

/// Where x is NaN.
Tensor isnan(const Tensor& x);

/// And, or and not, of masks.
Tensor operator&(const Tensor& a, const Tensor& b);
Tensor operator|(const Tensor& a, const Tensor& b);
Tensor operator~(const Tensor& mask);

/// `a` where the mask is true, and `b` elsewhere.
Tensor where(const Tensor& mask, const TensorOrScalar& a, const TensorOrScalar& b);

/// Int32, with a new last axis that is 1 at each label and 0 elsewhere. -1 classes means the largest label + 1.
Tensor one_hot(const Tensor& labels, std::int64_t num_classes = -1);

}  // namespace voxgrad
