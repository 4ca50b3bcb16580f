#include <voxgrad/pooling.hpp>
#include <voxgrad/reduce.hpp>

#include "checks.hpp"
#include "kernels/axis_split.hpp"
#include "op_descriptor.hpp"
#include "spatial/blend.hpp"

namespace voxgrad {
namespace {

using kernels::Tap;
using kernels::Windows;

// Settings above this are mistakes, and could overflow.
constexpr std::int64_t largest_setting = std::int64_t{1} << 24;

void check_volume(std::string_view op, const Tensor& x) {
  check_defined(op, "input", x);
  if (x.dim() != 5 || x.size(2) * x.size(3) * x.size(4) == 0) {
    fail("{}: expected an input (N, C, D, H, W) with at least one voxel, but got {}", op, to_string(x.shape()));
  }
}

void check_setting(std::string_view op, const char* name, Int3 setting, std::int64_t least) {
  if (std::min({setting.d, setting.h, setting.w}) < least ||
      std::max({setting.d, setting.h, setting.w}) > largest_setting) {
    fail("{}: {} must be from {} to {}, but is {}", op, name, least, largest_setting, to_string(setting));
  }
}

void share_evenly(std::vector<Tap>& taps, std::int64_t divisor) {
  for (Tap& tap : taps) tap.weight = 1 / static_cast<double>(divisor);
}

struct Sliding {
  Int3 kernel;
  Int3 stride;
  Int3 padding;
  Int3 dilation = 1;
  bool ceil_mode = false;
  bool count_include_pad = false;

  OpSettings settings() const {
    Int3 steps = stride;
    for (std::int64_t axis = 0; axis < 3; ++axis) steps[axis] = stride[axis] == 0 ? kernel[axis] : stride[axis];
    return {{"kernel", kernel},
            {"stride", steps},
            {"padding", padding},
            {"dilation", dilation, dilation != 1},
            {"ceil_mode", ceil_mode, ceil_mode},
            {"count_include_pad", count_include_pad, false}};
  }
};

// Windows of one size, `stride` apart. Taps that fall on padding are left out.
Windows sliding_windows(std::string_view op, const Tensor& x, const Sliding& sliding) {
  check_volume(op, x);
  check_setting(op, "the kernel size", sliding.kernel, 1);
  check_setting(op, "stride", sliding.stride, 0);
  check_setting(op, "padding", sliding.padding, 0);
  check_setting(op, "dilation", sliding.dilation, 1);
  Windows windows;
  for (std::int64_t axis = 0; axis < 3; ++axis) {
    const std::int64_t size = x.size(2 + axis);
    const std::int64_t kernel = sliding.kernel[axis];
    const std::int64_t stride = sliding.stride[axis] == 0 ? kernel : sliding.stride[axis];
    const std::int64_t padding = sliding.padding[axis];
    const std::int64_t reach = (kernel - 1) * sliding.dilation[axis] + 1;
    if (2 * padding > kernel) {
      fail("{}: padding must be at most half of kernel {}, but is {}", op, to_string(sliding.kernel),
           to_string(sliding.padding));
    }

    windows[axis].input_size = size;
    const std::int64_t last_start = size + padding - reach + (sliding.ceil_mode ? stride - 1 : 0);
    for (std::int64_t start = -padding; start <= last_start && start < size; start += stride) {
      std::vector<Tap>& taps = windows[axis].taps.emplace_back();
      for (std::int64_t i = start; i < std::min(size, start + reach); i += sliding.dilation[axis]) {
        if (i >= 0) taps.push_back({i});
      }
      share_evenly(taps, sliding.count_include_pad ? std::min(reach, size + padding - start) : std::ssize(taps));
    }
    if (windows[axis].taps.empty() ||
        std::ranges::any_of(windows[axis].taps, [](const auto& taps) { return taps.empty(); })) {
      fail("{}: a window of kernel {} and dilation {} does not fit in input {} with padding {}", op,
           to_string(sliding.kernel), to_string(sliding.dilation), to_string(x.shape()), to_string(sliding.padding));
    }
  }
  return windows;
}

// Window o of n covers [floor(o size / n), ceil((o + 1) size / n)).
Windows adaptive_windows(std::string_view op, const Tensor& x, Int3 output_size) {
  check_volume(op, x);
  check_setting(op, "the output size", output_size, 1);
  Windows windows;
  for (std::int64_t axis = 0; axis < 3; ++axis) {
    const std::int64_t size = x.size(2 + axis);
    const std::int64_t count = output_size[axis];
    windows[axis].input_size = size;
    for (std::int64_t o = 0; o < count; ++o) {
      std::vector<Tap>& taps = windows[axis].taps.emplace_back();
      for (std::int64_t i = o * size / count; i * count < (o + 1) * size; ++i) taps.push_back({i});
      share_evenly(taps, std::ssize(taps));
    }
  }
  return windows;
}

// Once the winners are known, max pooling is linear: it picks one voxel from each window. Its gradient routes dy back
// to those voxels, and the gradient of that picks from them again.
Tensor route_to_winners(const Tensor& dy, const Tensor& winners, const Windows& windows, const Shape& order);

Tensor record_picking(const OpDescriptor& op, const Tensor& x, const kernels::WindowMaxima& picked,
                      const Windows& windows, const Shape& order, const OpSettings& settings = {}) {
  const RecordOptions kept = {.saved = {picked.winners}, .settings = settings};
  return record(op, {x}, picked.y, kept, [windows, order](Backward& back) {
    back.give(0, route_to_winners(back.dy(), back.saved(0), windows, order));
  });
}

Tensor route_to_winners(const Tensor& dy, const Tensor& winners, const Windows& windows, const Shape& order) {
  static constexpr OpDescriptor op = {"max_pool_grad"};
  static constexpr OpDescriptor pick_op = {"pick_winners"};
  const Tensor dx = kernels::window_maxima_grad(dy.detach().to(working_dtype(dy.dtype())), winners, windows, order);
  return record(op, {dy}, dx, {.saved = {winners}}, [windows, order](Backward& back) {
    const Tensor picked =
        kernels::pick_winners(back.dy().detach().to(working_dtype(back.dy().dtype())), back.saved(0), windows, order);
    back.give(0, record_picking(pick_op, back.dy(), {picked, back.saved(0)}, windows, order));
  });
}

Tensor pool_maxima(const OpDescriptor& op, const Tensor& x, const Windows& windows, const OpSettings& settings = {}) {
  const OpScope scope(op);
  const Shape order = kernels::volume_order(x);
  const bool wants_winners = is_grad_enabled() && x.requires_grad();
  const auto [y, winners] =
      kernels::window_maxima(x.detach().to(working_dtype(x.dtype())), windows, order, wants_winners);
  return record_picking(op, x, {y.to(x.dtype()), winners}, windows, order, settings);
}

Tensor pool_means(const OpDescriptor& op, const Tensor& x, const Windows& windows, const OpSettings& settings = {}) {
  check_floating(op, "input", x);
  return blend(op, x, {windows.begin(), windows.end()}, settings);
}

}  // namespace

Tensor max_pool3d(const Tensor& x, Int3 kernel_size, const MaxPoolOptions& options) {
  static constexpr OpDescriptor op = {"max_pool3d", Batch::FirstAxis, Window::Sliding};
  const Sliding sliding = {kernel_size, options.stride, options.padding, options.dilation, options.ceil_mode};
  return pool_maxima(op, x, sliding_windows(op, x, sliding), sliding.settings());
}

Tensor avg_pool3d(const Tensor& x, Int3 kernel_size, const AvgPoolOptions& options) {
  static constexpr OpDescriptor op = {"avg_pool3d", Batch::FirstAxis, Window::Sliding};
  const Sliding sliding = {kernel_size, options.stride,    options.padding,
                           1,           options.ceil_mode, options.count_include_pad};
  return pool_means(op, x, sliding_windows(op, x, sliding), sliding.settings());
}

Tensor adaptive_avg_pool3d(const Tensor& x, Int3 output_size) {
  static constexpr OpDescriptor op = {"adaptive_avg_pool3d", Batch::FirstAxis, Window::Resize};
  const Windows windows = adaptive_windows(op, x, output_size);
  check_floating(op, "input", x);
  // Threads can share a mean, but not a window.
  if (output_size == 1) return mean(x, {2, 3, 4}, /*keepdim=*/true).to(x.dtype());
  return pool_means(op, x, windows);
}

Tensor adaptive_max_pool3d(const Tensor& x, Int3 output_size) {
  static constexpr OpDescriptor op = {"adaptive_max_pool3d", Batch::FirstAxis, Window::Resize};
  return pool_maxima(op, x, adaptive_windows(op, x, output_size));
}

}  // namespace voxgrad
