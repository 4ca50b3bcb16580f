#pragma once
#include <voxgrad/tape.hpp>

#include "kernels/norm.hpp"

namespace voxgrad {

/// A norm's backward hook under `create_graph`: the gradients of x, the weight and the bias, written in ops.
void give_recorded_norm_grads(const kernels::Norm& norm, const kernels::NormSaved& saved, Backward& back);

}  // namespace voxgrad
