// One formula for each element.
#pragma once
#include <initializer_list>
#include <utility>
#include <voxgrad/tensor.hpp>

#include "formula.hpp"
#include "kernels/copy.hpp"

namespace voxgrad::kernels {

/// An input of a formula: a tensor of any dtype and strides, or one number for all elements.
struct Term {
  Term(Tensor elements) : tensor(std::move(elements)) {}
  Term(double number) : tensor(tensor_of({number}, {}, DType::Float64)) {}

  Tensor tensor;
};

/// formula(inputs...), in the float type `dtype`; for a half type, computed in float32 and then rounded.
/// The inputs' shapes must broadcast together. The result lies in memory like the largest input, and is Bool if the
/// formula is a comparison. It goes into `into` if that is defined, which must be dense and may be one of the inputs.
Tensor map(Formula formula, DType dtype, std::initializer_list<Term> inputs, const Tensor& into = {});

/// The same, in the dtype of the first input.
Tensor map(Formula formula, std::initializer_list<Term> inputs);

/// dy, if a gradient that is like x but lies in `order` can go into its memory: they lie alike, and no other handle
/// could see the write. That saves fetching the result's cache lines. Otherwise it is undefined.
Tensor take_over(const Tensor& dy, const Tensor& x, const Shape& order);

}  // namespace voxgrad::kernels
