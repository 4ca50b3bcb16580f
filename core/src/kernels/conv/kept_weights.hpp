// Packing and transforming the weights can take longer than the convolution itself, and in prediction it gives the same
// result at every call. So the result is kept beside the weight's storage, until the weight is written to or freed.
#pragma once
#include <cstdint>
#include <functional>
#include <voxgrad/conv_geometry.hpp>
#include <voxgrad/tensor.hpp>

#include "kernels/conv/passes.hpp"

namespace voxgrad::kernels {

/// Once the kept weights of the whole process have reached this size, no more are kept.
constexpr std::int64_t kept_weights_budget = 512 << 20;

/// Calls `convolve` with a Prediction that holds the kept weights, if there are any, and the threads that they suit.
/// Without `may_keep`, it holds none.
void with_kept_weights(const ConvGeometry& geometry, const Tensor& weight, bool may_keep,
                       const std::function<void(const Options& options, Prediction prediction)>& convolve);

}  // namespace voxgrad::kernels
