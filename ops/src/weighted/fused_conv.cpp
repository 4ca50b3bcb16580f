#include "fused_conv.hpp"

#include <voxgrad/tape.hpp>

#include "kernels/conv.hpp"

namespace voxgrad {

Tensor fused_conv(bool transposed, const Tensor& x, const Tensor& weight, const Tensor& bias,
                  const ConvOptions& options, const kernels::Epilogue& epilogue) {
  const char* const op = transposed ? "conv_transpose3d" : "conv3d";
  const NoGrad paused;
  const OpScope scope(op);
  const auto resolve = transposed ? ConvGeometry::conv_transpose3d : ConvGeometry::conv3d;
  const Tensor y = kernels::conv_predict(resolve(x.shape(), weight.shape(), options), x, weight, bias, &epilogue);
  return record(op, {x, weight, bias}, y, {}, [](Backward& /*back*/) {});  // only a profiler takes note of it
}

}  // namespace voxgrad
