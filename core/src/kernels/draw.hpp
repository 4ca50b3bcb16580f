// Filling a contiguous tensor with random numbers. Each returns that tensor.
#pragma once
#include <voxgrad/random.hpp>

namespace voxgrad::kernels {

Tensor draw_uniform(Tensor result, Generator& generator);
Tensor draw_normal(Tensor result, Generator& generator);
Tensor draw_whole(Tensor result, std::int64_t low, std::int64_t high, Generator& generator);

}  // namespace voxgrad::kernels
