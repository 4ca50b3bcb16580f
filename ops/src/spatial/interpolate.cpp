#include <algorithm>
#include <cmath>
#include <voxgrad/interpolate.hpp>

#include "checks.hpp"
#include "observer.hpp"
#include "op_descriptor.hpp"
#include "spatial/blend.hpp"

namespace voxgrad {
namespace {

using kernels::AxisWindows;
using kernels::Tap;

constexpr double largest_size = 1 << 24;

// One axis: `step` input voxels lie between two outputs.
struct Resize {
  std::int64_t from = 0;
  std::int64_t to = 0;
  double step = 0;
};

// PyTorch finds the voxel in float32, and at a boundary that rounding decides which one it is.
std::vector<Tap> nearest_tap(const Resize& resize, std::int64_t output, bool exact) {
  const float position = (static_cast<float>(output) + (exact ? 0.5F : 0.0F)) * static_cast<float>(resize.step);
  return {{std::min(static_cast<std::int64_t>(position), resize.from - 1)}};
}

std::vector<Tap> linear_taps(const Resize& resize, std::int64_t output, bool align_corners) {
  const auto o = static_cast<double>(output);
  const auto last = static_cast<double>(resize.from - 1);
  const double aligned = resize.to == 1 ? 0 : o * last / static_cast<double>(resize.to - 1);
  const double position = std::clamp(align_corners ? aligned : (o + 0.5) * resize.step - 0.5, 0.0, last);
  const auto before = static_cast<std::int64_t>(position);
  const double beyond = position - static_cast<double>(before);
  if (beyond == 0) return {{before}};
  return {{before, 1 - beyond}, {before + 1, beyond}};
}

Resize resize_of(const Tensor& x, std::int64_t axis, const InterpolateOptions& options) {
  const auto& sizes = options.size.values();
  const auto& factors = options.scale_factor.values();
  const auto from = static_cast<double>(x.size(2 + axis));
  const double factor = factors.empty() ? 0 : factors[axis % factors.size()];
  // Whether such a factor keeps the size, and how float32 rounds it, both depend on the size.
  if ((factor > 1 && factor < 1.5) || (factor < largest_size && factor > 0 && factor != static_cast<float>(factor)))
    deciding_size("interpolate", x, 2 + axis);
  const double to = sizes.empty() ? std::floor(from * factor) : static_cast<double>(sizes[axis % sizes.size()]);
  if (!(from >= 1 && to >= 1 && to <= largest_size)) {
    fail("interpolate: sizes must be from 1 to {}, but axis {} of input {} would become {}", largest_size, 2 + axis,
         to_string(x.shape()), to);
  }
  return {x.size(2 + axis), static_cast<std::int64_t>(to), sizes.empty() && to != from ? 1 / factor : from / to};
}

void check_arguments(const Tensor& x, const InterpolateOptions& options, bool is_linear) {
  is_linear ? check_floating("interpolate", "input", x) : check_defined("interpolate", "input", x);
  if (x.dim() != 4 && x.dim() != 5) {
    fail("interpolate: expected an input (N, C, D, H, W) or (N, C, H, W), but got {}", to_string(x.shape()));
  }
  if (is_linear && (options.mode == InterpolateMode::Trilinear) != (x.dim() == 5)) {
    fail("interpolate: Trilinear takes volumes and Bilinear takes images, but input {} came with the other mode",
         to_string(x.shape()));
  }
  if (options.align_corners && !is_linear)
    fail("interpolate: align_corners needs a linear mode, but got a nearest one");
  if (options.size.values().empty() == options.scale_factor.values().empty()) {
    fail("interpolate: expected either size or scale_factor, but got {}",
         options.size.values().empty() ? "neither" : "both");
  }
  const std::int64_t given = std::ssize(options.size.values()) + std::ssize(options.scale_factor.values());
  if (given != 1 && given != x.dim() - 2) {
    fail("interpolate: input {} needs 1 or {} sizes or factors, but got {}", to_string(x.shape()), x.dim() - 2, given);
  }
}

}  // namespace

Tensor interpolate(const Tensor& x, const InterpolateOptions& options) {
  static constexpr OpDescriptor op = {"interpolate", Batch::FirstAxis, Window::Resize};
  const bool is_linear = options.mode == InterpolateMode::Bilinear || options.mode == InterpolateMode::Trilinear;
  check_arguments(x, options, is_linear);
  std::vector<AxisWindows> axes(x.dim() - 2);
  for (std::int64_t axis = 0; axis < std::ssize(axes); ++axis) {
    const Resize resize = resize_of(x, axis, options);
    axes[axis].input_size = resize.from;
    for (std::int64_t output = 0; output < resize.to; ++output) {
      axes[axis].taps.push_back(is_linear ? linear_taps(resize, output, options.align_corners)
                                          : nearest_tap(resize, output, options.mode == InterpolateMode::NearestExact));
    }
  }
  const char* mode = is_linear ? "linear" : options.mode == InterpolateMode::Nearest ? "nearest" : "nearest_exact";
  return blend(op, x, axes,
               {{"mode", mode},
                {"align_corners", options.align_corners, options.align_corners},
                {"scale_factor", options.scale_factor.values(), false}});
}

}  // namespace voxgrad
