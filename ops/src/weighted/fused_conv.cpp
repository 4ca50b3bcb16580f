#include "fused_conv.hpp"

#include <voxgrad/tape.hpp>

#include "checks.hpp"
#include "kernels/conv.hpp"

namespace voxgrad {

Tensor fused_conv(bool transposed, const Tensor& x, const Tensor& weight, const Tensor& bias,
                  const ConvOptions& options, const kernels::Epilogue& epilogue) {
  const char* const op = transposed ? "conv_transpose3d" : "conv3d";
  const NoGrad paused;
  const OpScope scope(op);
  const auto resolve = transposed ? ConvGeometry::conv_transpose3d : ConvGeometry::conv3d;
  const ConvGeometry geometry = resolve(x.shape(), weight.shape(), options);
  if (bias.defined()) check_shape(op, "the bias", bias, {geometry.out_channels()});
  if (!epilogue.scale.empty() && std::ssize(epilogue.scale) != geometry.out_channels()) {
    fail("{}: {} output channels cannot feed a norm of {}", op, geometry.out_channels(), epilogue.scale.size());
  }
  const Tensor y = kernels::conv_predict(geometry, x, weight, bias, DType::Float32, &epilogue);
  return record(op, {x, weight, bias}, y, {}, [](Backward& /*back*/) {});  // only a profiler takes note of it
}

}  // namespace voxgrad
