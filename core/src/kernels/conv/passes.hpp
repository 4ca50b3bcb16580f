// What the library's own ops can ask of the passes in float32, beyond <voxgrad/kernels.hpp>.
#pragma once
#include <memory>
#include <voxgrad/kernels.hpp>
#include <voxgrad/winograd.hpp>

#include "kernels/conv/problem/view.hpp"
#include "kernels/epilogue.hpp"
#include "runtime/pool.hpp"

namespace voxgrad::kernels {

/// A layer that the input goes through on its way in. See `can_follow`.
struct LayerBefore {
  const ConvGeometry& geometry;
  ConstBuffer weight;
  ConstBuffer bias;
  const Epilogue& epilogue;
};

struct Prediction {
  const LayerBefore* before = nullptr;
  const Epilogue* epilogue = nullptr;
  const float* residual = nullptr;  ///< it has the strides of y
  /// Where the packed weights are kept, if they are. An empty place gets filled, and a full one is only read.
  std::unique_ptr<PooledBytes>* kept_weights = nullptr;
  /// The switch as it was when the kept weights were looked up, since another thread may flip it.
  bool is_winograd_on = is_winograd_enabled();
};

/// The input, with what a View has of kernels/deferred.hpp.
struct InputBuffer {
  ConstBuffer x = {};
  JoinedPart<float> joined = {};
  DeferredNorm norm = {};
};

/// Whether the pass is done by an algorithm that knows of a deferred input and of a residual.
bool packs_voxels(const ConvGeometry& geometry, Pass pass, bool is_winograd_on);

/// Whether the output of `second` can be computed from x with `first` as its `LayerBefore`.
bool can_follow(const InputBuffer& x, const ConvGeometry& first, const ConvGeometry& second, bool is_winograd_on);

void conv_output(const ConvGeometry& geometry, const InputBuffer& x, const ConstBuffer& weight, const ConstBuffer& bias,
                 const Buffer& y, const Options& options, const Prediction& prediction);
void conv_input_grad(const ConvGeometry& geometry, const ConstBuffer& dy, const ConstBuffer& weight,
                     const InputBuffer& dx, bool is_winograd_on);
void conv_weight_grad(const ConvGeometry& geometry, const ConstBuffer& dy, const InputBuffer& x, const Buffer& dweight,
                      bool is_winograd_on);

}  // namespace voxgrad::kernels
