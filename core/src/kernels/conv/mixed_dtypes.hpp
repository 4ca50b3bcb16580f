// The calls of <voxgrad/kernels.hpp> for operands whose float types differ, or are half precision. The operands are
// converted to float32, or to float64 if any is, and the result is rounded once at the end.
#pragma once
#include <initializer_list>
#include <voxgrad/kernels.hpp>

namespace voxgrad::kernels {

bool is_mixed(const Buffer& result, std::initializer_list<ConstBuffer> inputs);

namespace mixed {
void conv_output(const ConvGeometry& geometry, const ConstBuffer& x, const ConstBuffer& weight, const ConstBuffer& bias,
                 const Buffer& y, const Options& options);
void conv_input_grad(const ConvGeometry& geometry, const ConstBuffer& dy, const ConstBuffer& weight, const Buffer& dx,
                     const Options& options);
void conv_weight_grad(const ConvGeometry& geometry, const ConstBuffer& dy, const ConstBuffer& x, const Buffer& dweight,
                      const Options& options);
void bias_grad(const ConvGeometry& geometry, const ConstBuffer& dy, const Buffer& dbias, const Options& options);
}  // namespace mixed

}  // namespace voxgrad::kernels
