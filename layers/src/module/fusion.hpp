// Running neighbours in a Sequential as one op, which saves passes over memory. A first reader can skip this.
#pragma once
#include <cstdint>
#include <voxgrad/containers.hpp>

namespace voxgrad {

struct Fusion {
  /// Runs layer number `first` on `x`, together with as many of the following layers as can be fused with it. It puts
  /// the result in `x`, and returns the number of layers that it ran.
  static std::int64_t run_from(Sequential& layers, std::int64_t first, Tensor& x);

  /// `cat({first, second}, 1)`, for a result that goes to `layers` and nowhere else.
  static Tensor cat_for(Sequential& layers, const Tensor& first, const Tensor& second);

 private:
  static std::int64_t run_norm(Sequential& layers, std::int64_t first, Tensor& x);
  static std::int64_t run_convolution(Sequential& layers, std::int64_t first, Tensor& x);
};

}  // namespace voxgrad
