// The end of a residual block whose branches end in norms, as in nnU-Net's and MONAI's networks.
#pragma once
#include <voxgrad/normalization.hpp>

namespace voxgrad {

/// `activation(a + b)`, where each may be the stand-in of a norm; see deferral.hpp. In prediction, the norms, the sum
/// and the activation are then one pass over memory, with the same bits.
Tensor sum_of_norms(const Tensor& a, const Tensor& b, Activation activation);

}  // namespace voxgrad
