// Running neighbours in a Sequential as one op, which saves passes over memory. A first reader can skip this.
#pragma once
#include <cstdint>
#include <voxgrad/containers.hpp>

namespace voxgrad {

struct Fusion {
  /// Runs layer number `first` on `x`, together with as many of the following layers as can be fused with it. It puts
  /// the result in `x`, and returns the number of layers that it ran. Only `next`, if given, reads the last result.
  static std::int64_t run_from(Sequential& layers, std::int64_t first, Tensor& x, Module* next = nullptr);

  /// `layers(cat({x, skip}, 1))`, for a result that goes to the layer `next` and nowhere else.
  static Tensor run_joined(Sequential& layers, Tensor x, Tensor skip, Module& next);

 private:
  static std::int64_t run_norm(Sequential& layers, std::int64_t first, Tensor& x, Module* next);
  static std::int64_t run_convolution(Sequential& layers, std::int64_t first, Tensor& x);
};

}  // namespace voxgrad
