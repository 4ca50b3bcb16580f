// PyTorch's pooling pads both sides alike, by at most half a kernel. ONNX allows any padding, which is then done first.
#include <algorithm>
#include <limits>
#include <voxgrad/arithmetic.hpp>
#include <voxgrad/compare.hpp>
#include <voxgrad/pooling.hpp>
#include <voxgrad/rearrange.hpp>

#include "memory_limit.hpp"
#include "operators/window.hpp"

namespace voxgrad::onnx_bridge {
namespace {

struct Pooling : Window {
  Pooling(const WindowAttributes& attributes, bool ceil_mode, const Tensor& volume, std::int64_t rank)
      : Window(attributes.over(extent_of(volume), rank, for_each_axis(attributes.kernel_shape, rank, 1))),
        rounds_up(ceil_mode && attributes.auto_pad == "NOTSET") {
    for (std::int64_t axis = 0; axis < 3; ++axis) {
      const std::int64_t size = volume.size(2 + axis);
      const std::int64_t room = front[axis] + size + back[axis] - reach(axis);
      const std::int64_t last = room + (rounds_up ? stride[axis] - 1 : 0);
      count[axis] = last < 0 ? 0 : last / stride[axis] + 1;
      // A window that would start behind the input is left out.
      if (rounds_up && (count[axis] - 1) * stride[axis] >= front[axis] + size) --count[axis];
      if (count[axis] < 1) fail("kernel {} does not fit in input {}", to_string(kernel), to_string(volume.shape()));
      overhang[axis] = (count[axis] - 1) * stride[axis] - room;
      is_usual &= front[axis] == back[axis] && 2 * front[axis] <= kernel[axis];
      MemoryLimit::check(16 * static_cast<double>(count[axis]) * static_cast<double>(kernel[axis]));  // for the taps
    }
  }

  Shape padding() const { return {front.w, back.w, front.h, back.h, front.d, back.d}; }
  /// What brings a padded volume to the end of its last window.
  Shape rest() const { return {0, overhang.w, 0, overhang.h, 0, overhang.d}; }

  bool rounds_up;
  Int3 count;     ///< of windows
  Int3 overhang;  ///< of the last one, past the padding; negative if it ends short of that
  bool is_usual = true;
};

WindowAttributes pooling_attributes(NodeReader& node) {
  if (node.required<Shape>("kernel_shape").empty()) fail("kernel_shape is empty");
  return WindowAttributes(node);
}

/// Tap number `tap` along `axis` of all the windows of a padded volume.
Tensor taps_of(const Tensor& padded, const Pooling& pool, std::int64_t axis, std::int64_t tap) {
  const std::int64_t start = tap * pool.dilation[axis];
  return padded.slice(2 + axis, start, start + (pool.count[axis] - 1) * pool.stride[axis] + 1, pool.stride[axis]);
}

/// Where each window's first maximum is, among all the elements of x. With `is_column_major`, D counts fastest.
Tensor places_of_maxima(const Tensor& x, const Pooling& pool, bool is_column_major) {
  const Shape order = is_column_major ? Shape{0, 1, 4, 3, 2} : Shape{0, 1, 2, 3, 4};
  const auto padded = [&](const Tensor& volume, double value) {
    return pad(pad(volume, pool.padding(), {.value = value}), pool.rest(), {.value = value});
  };
  Tensor best = padded(x.detach(), -std::numeric_limits<double>::infinity());
  Tensor places = padded(arange(x.numel()).reshape(x.permute(order).shape()).permute(order), -1);
  for (std::int64_t axis = 2; axis >= 0; --axis) {
    const Tensor all = std::exchange(best, taps_of(best, pool, axis, 0));
    const Tensor all_places = std::exchange(places, taps_of(places, pool, axis, 0));
    for (std::int64_t tap = 1; tap < pool.kernel[axis]; ++tap) {
      const Tensor wins = (taps_of(all, pool, axis, tap) > best) | (places < 0);
      best = where(wins, taps_of(all, pool, axis, tap), best);
      places = where(wins, taps_of(all_places, pool, axis, tap), places);
    }
  }
  return places;
}

Function build_max_pool(NodeReader& node) {
  const bool gives_places = node.gives(1);
  const bool is_column_major = node.flag("storage_order");
  return [=, attributes = pooling_attributes(node), ceil_mode = node.flag("ceil_mode")](const Inputs& in) {
    Tensor x = as_volume(in[0]);
    const Pooling pool(attributes, ceil_mode, x, in[0].dim());
    MaxPoolOptions options = {.stride = pool.stride, .dilation = pool.dilation};
    if (pool.is_usual) {
      options.padding = pool.front;
      options.ceil_mode = pool.rounds_up;
    } else {
      const PadOptions never_chosen = {.value = -std::numeric_limits<double>::infinity()};
      x = pad(pad(x, pool.padding(), never_chosen), pool.rest(), never_chosen);
    }
    const Tensor y = from_volume(max_pool3d(x, pool.kernel, options), in[0].dim());
    if (!gives_places) return Outputs(y);
    return Outputs{y, from_volume(places_of_maxima(as_volume(in[0]), pool, is_column_major), in[0].dim())};
  };
}

// The sum over each window of a padded volume, one axis at a time, as a sum of slices.
Tensor window_sums(const Tensor& padded, const Pooling& pool) {
  Tensor sums = pad(padded, pool.rest());
  for (std::int64_t axis = 0; axis < 3; ++axis) {
    const Tensor all = std::exchange(sums, taps_of(sums, pool, axis, 0));
    for (std::int64_t tap = 1; tap < pool.kernel[axis]; ++tap) sums = sums + taps_of(all, pool, axis, tap);
  }
  return sums;
}

Function build_average_pool(NodeReader& node) {
  const bool counts_padding = node.flag("count_include_pad");
  const Shape dilations = node.integers("dilations");
  if (counts_padding && node.flag("ceil_mode") && std::ranges::count(dilations, 1) < std::ssize(dilations)) {
    node.refuse("dilations, ceil_mode and count_include_pad together");  // ONNX's tests and its runtime disagree
  }
  return [=, attributes = pooling_attributes(node), ceil_mode = node.flag("ceil_mode")](const Inputs& in) {
    const Tensor x = as_volume(in[0]);
    const Pooling pool(attributes, ceil_mode, x, in[0].dim());
    if (pool.is_usual && pool.dilation == 1) {
      return from_volume(avg_pool3d(x, pool.kernel, {pool.stride, pool.front, pool.rounds_up, counts_padding}),
                         in[0].dim());
    }
    const Tensor counted = pad(ones({1, 1, x.size(2), x.size(3), x.size(4)}, x.dtype()), pool.padding(),
                               {.value = counts_padding ? 1.0 : 0.0});
    return from_volume(window_sums(pad(x, pool.padding()), pool) / window_sums(counted, pool), in[0].dim());
  };
}

}  // namespace

std::vector<Operator> pooling_operators() {
  return {{"AveragePool", "X", build_average_pool}, {"MaxPool", "X", build_max_pool, 2}};
}

}  // namespace voxgrad::onnx_bridge
