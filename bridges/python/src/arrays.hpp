// Python's arrays as tensors. NumPy's come through the buffer protocol, and PyTorch's as DLPack capsules.
#pragma once
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <array>
#include <voxgrad/tensor.hpp>

namespace voxgrad::python {

namespace nb = nanobind;

using Array = nb::ndarray<nb::ro, nb::device::cpu>;

struct ElementType {
  DType dtype;
  nb::dlpack::dtype dlpack;
};

inline constexpr std::array<ElementType, 9> element_types = {{
    {DType::Float32, nb::dtype<float>()},
    {DType::Float64, nb::dtype<double>()},
    {DType::Float16, {static_cast<std::uint8_t>(nb::dlpack::dtype_code::Float), 16, 1}},
    {DType::BFloat16, {static_cast<std::uint8_t>(nb::dlpack::dtype_code::Bfloat), 16, 1}},
    {DType::Int32, nb::dtype<std::int32_t>()},
    {DType::Int16, nb::dtype<std::int16_t>()},
    {DType::UInt16, nb::dtype<std::uint16_t>()},
    {DType::UInt8, nb::dtype<std::uint8_t>()},
    {DType::Bool, nb::dtype<bool>()},
}};

inline DType dtype_of(const Array& array) {
  for (const ElementType& type : element_types) {
    if (type.dlpack == array.dtype()) return type.dtype;
  }
  throw nb::type_error("the array's dtype is not one that a tensor can have");
}

/// A tensor on the array's own memory. None gives an undefined tensor.
inline Tensor borrow(const Array& array) {
  if (!array.is_valid()) return {};
  return from_blob(const_cast<void*>(array.data()), Shape(array.shape_ptr(), array.shape_ptr() + array.ndim()),
                   Shape(array.stride_ptr(), array.stride_ptr() + array.ndim()), dtype_of(array));
}

}  // namespace voxgrad::python
