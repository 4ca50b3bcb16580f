#include <voxgrad/containers.hpp>

#include "module/fusion.hpp"

namespace voxgrad {

Tensor Sequential::forward(const Tensor& x) {
  Tensor y = x;
  // This is y = layer(y) for each layer, but that some neighbours run together.
  for (std::int64_t next = 0; next < size();) next += Fusion::run_from(*this, next, y);
  return y;
}

}  // namespace voxgrad
