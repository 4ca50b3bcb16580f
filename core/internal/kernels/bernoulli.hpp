#pragma once
#include <voxgrad/random.hpp>

namespace voxgrad::kernels {

/// A channels-last Bool tensor whose elements are true with probability `p`. The draws depend on the shape alone.
Tensor bernoulli(const Shape& shape, double p, Generator& generator);

}  // namespace voxgrad::kernels
