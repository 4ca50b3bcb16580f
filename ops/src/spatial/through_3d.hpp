// An image is a volume one voxel deep.
#pragma once
#include "checks.hpp"

namespace voxgrad {

inline Tensor with_depth(const char* op, const char* role, const Tensor& image) {
  check_defined(op, role, image);
  if (image.dim() != 4) fail("{}: {} must have 4 axes, but is {}", op, role, to_string(image.shape()));
  return image.unsqueeze(2);
}

// Runs `op_3d` on x as a volume. Its errors speak of 3-D shapes, so they are told where those came from.
template <class Op>
Tensor through_3d(const char* op, const Tensor& x, const Op& op_3d) {
  const Tensor volume = with_depth(op, "input", x);
  try {
    return op_3d(volume).squeeze(2);
  } catch (const Error& error) {
    fail("{}, run as a volume of depth 1: {}", op, error.what());
  }
}

}  // namespace voxgrad
