#include <algorithm>
#include <voxgrad/activation_checkpoint.hpp>
#include <voxgrad/norm_layers.hpp>
#include <voxgrad/rearrange.hpp>
#include <voxgrad/unet.hpp>

#include "builtin/layer_setup.hpp"
#include "checks.hpp"
#include "module/fusion.hpp"

namespace voxgrad {
namespace {

// Twice: convolution, instance norm, leaky ReLU. The norm removes the mean, so a convolution's bias would do nothing.
class Block : public Sequential {
 public:
  Block(std::int64_t in, std::int64_t out, Int3 kernel, Int3 stride, const LayerOptions& layer) {
    const Int3 padding = {kernel.d / 2, kernel.h / 2, kernel.w / 2};
    const LayerOptions unbiased = {.bias = false, .dtype = layer.dtype, .generator = layer.generator};
    const InstanceNormOptions norm = {.affine = true, .activation = Activation::leaky_relu(0.01)};
    add("conv1", Conv3d(in, out, kernel, {.stride = stride, .padding = padding}, unbiased));
    add("norm1", InstanceNorm3d(out, norm, layer));
    add("conv2", Conv3d(out, out, kernel, {.padding = padding}, unbiased));
    add("norm2", InstanceNorm3d(out, norm, layer));
  }
};

UNet3dOptions completed(UNet3dOptions options) {
  const std::size_t stages = options.widths.size();
  checked_positive("UNet3d", "in_channels", options.in_channels);
  checked_positive("UNet3d", "classes", options.classes);
  checked_positive("UNet3d", "the number of widths", static_cast<std::int64_t>(stages));
  if (options.kernels.empty()) options.kernels.assign(stages, 3);
  if (options.strides.empty()) {
    options.strides.assign(stages, 2);
    options.strides[0] = 1;
  }
  if (options.kernels.size() != stages || options.strides.size() != stages) {
    fail("UNet3d: {} widths need as many kernels and strides, but there are {} and {}", stages, options.kernels.size(),
         options.strides.size());
  }
  if (options.strides[0] != 1) fail("UNet3d: the first stride must be 1, but is {}", to_string(options.strides[0]));
  for (std::size_t stage = 0; stage < stages; ++stage) {
    const Int3 kernel = options.kernels[stage];
    const Int3 stride = options.strides[stage];
    checked_positive("UNet3d", "each width", options.widths[stage]);
    checked_positive("UNet3d", "each stride", std::min({stride.d, stride.h, stride.w}));
    if (kernel.d % 2 != 1 || kernel.h % 2 != 1 || kernel.w % 2 != 1) {
      fail("UNet3d: kernels must be odd and positive, but that of stage {} is {}", stage, to_string(kernel));
    }
  }
  return options;
}

}  // namespace

UNet3d::UNet3d(const UNet3dOptions& options, const LayerOptions& layer) : options_(completed(options)) {
  const auto& [in_channels, classes, widths, kernels, strides, checkpointed] = options_;
  for (std::size_t i = 0; i < widths.size(); ++i) {
    encoder().append(Block(i == 0 ? in_channels : widths[i - 1], widths[i], kernels[i], strides[i], layer));
  }
  for (std::size_t i = 0; i + 1 < widths.size(); ++i) {
    up().append(ConvTranspose3d(widths[i + 1], widths[i], strides[i + 1], {.stride = strides[i + 1]}, layer));
    decoder().append(Block(2 * widths[i], widths[i], kernels[i], 1, layer));
  }
  head_ = &add("head", Conv3d(widths[0], classes, 1, {}, layer));
}

Int3 UNet3d::total_stride() const {
  Int3 total = 1;
  for (const Int3& stride : options_.strides) total = {total.d * stride.d, total.h * stride.h, total.w * stride.w};
  return total;
}

void UNet3d::check_input(const Tensor& x) const {
  check_defined("UNet3d", "the input", x);
  const Int3 total = total_stride();
  if (x.dim() != 5 || x.size(1) != options_.in_channels) {
    fail("UNet3d: expected an input (N, {}, D, H, W), but got {}", options_.in_channels, to_string(x.shape()));
  }
  if (x.size(2) % total.d != 0 || x.size(3) % total.h != 0 || x.size(4) % total.w != 0) {
    fail("UNet3d: D, H and W must be multiples of {}, but the input is {}; pad it, and crop the result",
         to_string(total), to_string(x.shape()));
  }
}

// Memory is freed when a tensor's last handle goes, so each step overwrites `y`, and each skip is dropped once used.
Tensor UNet3d::forward(const Tensor& x) {
  check_input(x);
  const auto run = [&](Module& block, const Tensor& input) {
    return options_.checkpoint ? checkpoint(block, input) : block(input);
  };
  Tensor y = x;
  std::vector<Tensor> skips;
  for (Module& block : encoder()) {
    y = run(block, y);
    skips.push_back(y);
  }
  skips.pop_back();  // the coarsest stage has no skip
  for (std::int64_t level = up().size() - 1; level >= 0; --level) {
    y = up()[level](y);
    Tensor skip = std::move(skips[level]);
    auto* const block = dynamic_cast<Block*>(&decoder()[level]);
    if (options_.checkpoint || block == nullptr) {
      y = cat({y, std::exchange(skip, {})}, 1);
      y = run(decoder()[level], y);
    } else {  // the same, in less memory
      y = Fusion::run_joined(*block, std::move(y), std::move(skip),
                             level > 0 ? static_cast<Module&>(up()[level - 1]) : head());
    }
  }
  return head()(y);
}

}  // namespace voxgrad
