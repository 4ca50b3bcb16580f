// What the library's own ops can ask of the output pass, beyond <voxgrad/kernels.hpp>. It is for prediction in float32.
#pragma once
#include <memory>
#include <voxgrad/kernels.hpp>
#include <voxgrad/winograd.hpp>

#include "kernels/epilogue.hpp"
#include "runtime/pool.hpp"

namespace voxgrad::kernels {

/// No more bytes than this are kept for one layer. More would come from main memory, hardly faster than they are made
/// afresh, and Winograd's are up to eight times the size of the weight.
constexpr std::int64_t largest_kept_weights = 8 << 20;

struct Prediction {
  const Epilogue* epilogue = nullptr;
  /// Where the packed weights are kept, if they are. An empty place gets filled, and a full one is only read.
  std::unique_ptr<PooledBytes>* kept_weights = nullptr;
  /// The switch as it was when the kept weights were looked up, since another thread may flip it.
  bool is_winograd_on = is_winograd_enabled();
};

void conv_output(const ConvGeometry& geometry, const ConstBuffer& x, const ConstBuffer& weight, const ConstBuffer& bias,
                 const Buffer& y, const Options& options, const Prediction& prediction);

}  // namespace voxgrad::kernels
