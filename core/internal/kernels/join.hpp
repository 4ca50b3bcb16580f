#pragma once
#include <cstdint>
#include <vector>
#include <voxgrad/tensor.hpp>

namespace voxgrad::kernels {

/// The parts one after another along `axis`, in a tensor of `shape` that lies in memory like the largest part.
Tensor join(const std::vector<Tensor>& parts, std::int64_t axis, const Shape& shape);

}  // namespace voxgrad::kernels
