#include "kernels/conv/mixed_dtypes.hpp"

#include <algorithm>
#include <vector>

#include "kernels/copy.hpp"
#include "kernels/dispatch.hpp"
#include "layout.hpp"

namespace voxgrad::kernels {
namespace {

// The copies that one call works on.
class Conversion {
 public:
  Conversion(const Buffer& result, const Shape& shape, std::initializer_list<ConstBuffer> inputs,
             const Options& options)
      : result_(view_of(result.data, result.dtype, result.strides, shape)) {
    const auto is_double = [](const ConstBuffer& input) {
      return input.data != nullptr && input.dtype == DType::Float64;
    };
    if (result.dtype == DType::Float64 || std::ranges::any_of(inputs, is_double)) dtype_ = DType::Float64;
    unrounded_ = result.dtype == dtype_ ? result_ : empty_in_order(shape, memory_order(result_), dtype_);
    if (options.accumulate && result.dtype != dtype_) copy(unrounded_, result_);
  }

  ConstBuffer read(const ConstBuffer& input, const Shape& shape) {
    if (input.data == nullptr || input.dtype == dtype_) return input;
    const Tensor given = view_of(const_cast<void*>(input.data), input.dtype, input.strides, shape);
    copy(copies_.emplace_back(empty_in_order(shape, memory_order(given), dtype_)), given);
    return buffer_of<ConstBuffer>(copies_.back());
  }

  Buffer unrounded() const { return buffer_of<Buffer>(unrounded_); }

  void round() const {
    if (result_.dtype() != dtype_) copy(result_, unrounded_);
  }

 private:
  static Tensor view_of(void* data, DType dtype, const std::optional<Strides>& strides, const Shape& shape) {
    const Tensor dense = from_blob(data, shape, {}, dtype);
    return strides ? as_strided(dense, shape, Shape(strides->begin(), strides->begin() + shape.size())) : dense;
  }

  template <class Kind>
  static Kind buffer_of(const Tensor& tensor) {
    Strides strides = {};
    std::ranges::copy(tensor.strides(), strides.begin());
    return with_float_type(tensor.dtype(), [&]<class T>() { return Kind(elements_to_write<T>(tensor), strides); });
  }

  DType dtype_ = DType::Float32;
  Tensor result_;
  Tensor unrounded_;
  std::vector<Tensor> copies_;
};

}  // namespace

// A call with a null result or with whole numbers is left to the ordinary checks, which refuse it.
bool is_mixed(const Buffer& result, std::initializer_list<ConstBuffer> inputs) {
  bool differs = is_half(result.dtype);
  for (const ConstBuffer& input : inputs) {
    if (input.data != nullptr && !is_floating_point(input.dtype)) return false;
    differs |= input.data != nullptr && input.dtype != result.dtype;
  }
  return differs && result.data != nullptr && is_floating_point(result.dtype);
}

void mixed::conv_output(const ConvGeometry& geometry, const ConstBuffer& x, const ConstBuffer& weight,
                        const ConstBuffer& bias, const Buffer& y, const Options& options) {
  Conversion call(y, geometry.output_shape(), {x, weight, bias}, options);
  kernels::conv_output(geometry, call.read(x, geometry.input_shape()), call.read(weight, geometry.weight_shape()),
                       call.read(bias, {geometry.out_channels()}), call.unrounded(), options);
  call.round();
}

void mixed::conv_input_grad(const ConvGeometry& geometry, const ConstBuffer& dy, const ConstBuffer& weight,
                            const Buffer& dx, const Options& options) {
  Conversion call(dx, geometry.input_shape(), {dy, weight}, options);
  kernels::conv_input_grad(geometry, call.read(dy, geometry.output_shape()), call.read(weight, geometry.weight_shape()),
                           call.unrounded(), options);
  call.round();
}

void mixed::conv_weight_grad(const ConvGeometry& geometry, const ConstBuffer& dy, const ConstBuffer& x,
                             const Buffer& dweight, const Options& options) {
  Conversion call(dweight, geometry.weight_shape(), {dy, x}, options);
  kernels::conv_weight_grad(geometry, call.read(dy, geometry.output_shape()), call.read(x, geometry.input_shape()),
                            call.unrounded(), options);
  call.round();
}

void mixed::bias_grad(const ConvGeometry& geometry, const ConstBuffer& dy, const Buffer& dbias,
                      const Options& options) {
  Conversion call(dbias, {geometry.out_channels()}, {dy}, options);
  kernels::bias_grad(geometry, call.read(dy, geometry.output_shape()), call.unrounded(), options);
  call.round();
}

}  // namespace voxgrad::kernels
