#include <voxgrad/containers.hpp>

namespace voxgrad {

Tensor Sequential::forward(const Tensor& x) {
  Tensor y = x;
  for (Module& layer : *this) y = layer(y);
  return y;
}

}  // namespace voxgrad
