#include "operators/window.hpp"

#include <algorithm>

namespace voxgrad::onnx_bridge {

Tensor as_volume(const Tensor& x) {
  if (x.dim() < 3 || x.dim() > 5) fail("expected 1 to 3 axes after (N, C), but got {}", to_string(x.shape()));
  return x.dim() == 5 ? x : as_volume(x.unsqueeze(2));
}

Tensor from_volume(const Tensor& y, std::int64_t rank) {
  return y.dim() == rank ? y : rank == 4 ? y.squeeze(2) : y.squeeze(2).squeeze(2);
}

Int3 extent_of(const Tensor& volume) { return {volume.size(2), volume.size(3), volume.size(4)}; }

Int3 for_each_axis(const Shape& values, std::int64_t rank, std::int64_t otherwise) {
  if (values.empty()) return otherwise;
  if (std::ssize(values) != rank - 2) {
    fail("the input has {} spatial axes, but an attribute has the numbers {}", rank - 2, to_string(values));
  }
  Int3 each = otherwise;
  for (std::int64_t i = 0; i < rank - 2; ++i) each[5 - rank + i] = values[i];
  return each;
}

Shape window_sizes(NodeReader& node, const std::string& name, std::int64_t least) {
  Shape sizes = node.integers(name);
  if (std::ranges::any_of(sizes, [&](std::int64_t size) { return size < least || size > 1 << 16; })) {
    fail("{} must be from {} to 65536, but is {}", name, least, to_string(sizes));
  }
  return sizes;
}

WindowAttributes::WindowAttributes(NodeReader& node)
    : kernel_shape(window_sizes(node, "kernel_shape", 1)),
      strides(window_sizes(node, "strides", 1)),
      dilations(window_sizes(node, "dilations", 1)),
      pads(window_sizes(node, "pads", 0)),
      auto_pad(node.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"})) {
  if (kernel_shape.size() > 3) node.refuse("more than 3 spatial axes");
  if (pads.size() % 2 != 0) fail("pads must have two numbers for each axis, but is {}", to_string(pads));
  if (auto_pad != "NOTSET" && std::ranges::count(pads, 0) != std::ssize(pads)) fail("it has both pads and auto_pad");
}

Window WindowAttributes::as_given(std::int64_t rank, Int3 kernel) const {
  if (!kernel_shape.empty() && for_each_axis(kernel_shape, rank, 1) != kernel) {
    fail("kernel_shape is {}, but the weight's kernel is {}", to_string(kernel_shape), to_string(kernel));
  }
  if (std::max({kernel.d, kernel.h, kernel.w}) > 1 << 16) fail("kernel {} is past 65536", to_string(kernel));
  const auto backs = pads.begin() + std::ssize(pads) / 2;
  return {kernel, for_each_axis(strides, rank, 1), for_each_axis(dilations, rank, 1),
          for_each_axis({pads.begin(), backs}, rank, 0), for_each_axis({backs, pads.end()}, rank, 0)};
}

Window WindowAttributes::over(Int3 extent, std::int64_t rank, Int3 kernel) const {
  Window window = as_given(rank, kernel);
  for (std::int64_t axis = 0; is_same() && axis < 3; ++axis) {
    const std::int64_t last_start = (extent[axis] - 1) / window.stride[axis] * window.stride[axis];
    share(window, axis, std::max<std::int64_t>(last_start + window.reach(axis) - extent[axis], 0));
  }
  return window;
}

void WindowAttributes::share(Window& window, std::int64_t axis, std::int64_t total) const {
  window.front[axis] = total <= 0 ? 0 : auto_pad == "SAME_UPPER" ? total / 2 : total - total / 2;
  window.back[axis] = total - window.front[axis];
}

}  // namespace voxgrad::onnx_bridge
