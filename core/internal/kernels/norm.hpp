// One kernel for instance, group and batch norm: two passes over x forward, and two backward.
#pragma once
#include <cstdint>
#include <voxgrad/tensor.hpp>

#include "kernels/epilogue.hpp"

namespace voxgrad::kernels {

/// Which elements of x (N, C, ...) share statistics, and what follows the affine map.
struct Norm {
  std::int64_t channels_per_group = 1;
  bool over_batch = false;
  bool fixed_statistics = false;  ///< they are given for the whole batch, and do not depend on x
  double eps = 1e-5;
  double slope = 1;  ///< of the leaky ReLU; 1 is none
};

/// Float64 (N, C), or (1, C) over the batch: each channel holds the statistics of its group.
struct NormStatistics {
  Tensor mean = {};
  Tensor variance = {};
};

struct NormOutput {
  Tensor y = {};
  NormStatistics statistics = {};
};

/// `weight` and `bias` may be undefined. `given` is read if the statistics are fixed, and is then (C).
/// y goes into `into` if that is defined. It must then be dense, in the `volume_order` of x.
NormOutput norm_output(const Norm& norm, const Tensor& x, const Tensor& weight, const Tensor& bias,
                       const NormStatistics& given, const Tensor& into = {});

/// The same for float32, where y is a stand-in: see deferred.hpp.
NormOutput deferred_norm_output(const Norm& norm, const Tensor& x, const Tensor& weight, const Tensor& bias,
                                const NormStatistics& given);

/// A batch norm with fixed statistics (C), for a convolution to apply. The tensors are float32.
Epilogue norm_as_epilogue(const NormStatistics& given, const Tensor& weight, const Tensor& bias, double eps);

/// Whether the gradients can be had from y as accurately as from x.
bool norm_is_invertible(const Norm& norm, DType dtype, const Tensor& weight, const Tensor& bias);

struct NormSaved {
  Tensor x_or_y = {};
  bool is_output = false;  ///< only if `norm_is_invertible`
  Tensor weight = {};
  Tensor bias = {};
  NormStatistics statistics = {};
};

struct NormGrads {
  Tensor dx = {};  ///< undefined unless asked for
  Tensor dweight = {};
  Tensor dbias = {};
};

/// dx goes into `into` if that is defined, which may be dy. It must be dense in the `volume_order` of x.
NormGrads norm_grads(const Norm& norm, const NormSaved& saved, const Tensor& dy, bool wants_dx,
                     const Tensor& into = {});

}  // namespace voxgrad::kernels
