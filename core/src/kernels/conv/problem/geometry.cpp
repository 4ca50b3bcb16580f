// Checks a convolution's options, and turns them into the numbers that the kernels need.
#include <algorithm>
#include <string_view>
#include <voxgrad/conv_geometry.hpp>

#include "fail.hpp"
#include "kernels/conv/problem/resolved.hpp"
#include "layout.hpp"

namespace voxgrad {
namespace {

constexpr std::int64_t largest_option = 1 << 20;  // keeps the arithmetic below far from overflow

void check_range(const ResolvedConv& conv, std::string_view what, Int3 value, std::int64_t least) {
  if (std::min({value.d, value.h, value.w}) < least || std::max({value.d, value.h, value.w}) > largest_option) {
    fail("{}: {} must be from {} to {} on every axis, but is {}", conv.name(), what, least, largest_option,
         to_string(value));
  }
}

/// Where each of the `wanted` letters stands in `layout`.
std::array<std::int64_t, 5> positions(std::string_view wanted, std::string_view layout) {
  std::array<std::int64_t, 5> axes = {};
  for (std::size_t i = 0; i < axes.size(); ++i) axes[i] = static_cast<std::int64_t>(layout.find(wanted[i]));
  return axes;
}

void resolve_layouts(ResolvedConv& conv, const ConvOptions& options) {
  const std::string_view pytorch_layout = conv.transposed ? "IODHW" : "OIDHW";
  const std::string_view weight_layout = options.weight_layout.empty() ? pytorch_layout : options.weight_layout;
  if (options.data_layout != "NCDHW" && options.data_layout != "NDHWC") {
    fail(R"({}: data_layout must be "NCDHW" or "NDHWC", but is "{}")", conv.name(), options.data_layout);
  }
  if (!std::ranges::is_permutation(weight_layout, pytorch_layout)) {
    fail(R"({}: weight_layout must be an order of the letters OIDHW, but is "{}")", conv.name(), weight_layout);
  }
  if (conv.input_shape.size() != 5) {
    fail("{}: the input must have the 5 axes {}, but has shape {}", conv.name(), options.data_layout,
         to_string(conv.input_shape));
  }
  if (conv.weight_shape.size() != 5 || count_elements(conv.weight_shape) == 0) {
    fail("{}: the weight must have the 5 axes {}, none empty, but has shape {}", conv.name(), weight_layout,
         to_string(conv.weight_shape));
  }
  conv.data_axes = positions("NCDHW", options.data_layout);
  conv.weight_axes = positions(pytorch_layout, weight_layout);
}

void resolve_channels(ResolvedConv& conv, const ConvOptions& options) {
  conv.groups = options.groups;
  conv.y_channels = conv.weight_shape[conv.weight_axes[0]];
  if (conv.groups < 1 || conv.y_channels % conv.groups != 0) {
    fail("{}: the {} {} channels of weight {} do not divide into {} groups", conv.name(), conv.y_channels,
         conv.transposed ? "input" : "output", to_string(conv.weight_shape), conv.groups);
  }
  conv.x_channels = conv.weight_shape[conv.weight_axes[1]] * conv.groups;
  conv.connected_pairs = conv.x_channels / conv.groups * conv.y_channels;

  const std::int64_t inputs = conv.transposed ? conv.y_channels : conv.x_channels;
  const std::int64_t outputs = conv.transposed ? conv.x_channels : conv.y_channels;
  if (const std::int64_t given = conv.input_shape[conv.data_axes[1]]; given != inputs) {
    fail("{}: weight {} takes {} input channels{}, but input {} has {}", conv.name(), to_string(conv.weight_shape),
         inputs, conv.groups > 1 ? fmt::format(" in {} groups", conv.groups) : "", to_string(conv.input_shape), given);
  }

  const ConnectionTable& table = options.connections;
  if (table.empty()) return;
  if (conv.groups != 1)
    fail("{}: give a connection table or groups, but not both (groups is {})", conv.name(), conv.groups);
  if (table.inputs() != inputs || table.outputs() != outputs) {
    fail("{}: {} input and {} output channels need a {}x{} connection table, but it is {}x{}", conv.name(), inputs,
         outputs, inputs, outputs, table.inputs(), table.outputs());
  }
  conv.connected_pairs = table.count();
  std::vector<std::uint8_t> cells;
  cells.reserve(inputs * outputs);
  for (std::int64_t x = 0; x < conv.x_channels; ++x) {
    for (std::int64_t y = 0; y < conv.y_channels; ++y) {
      cells.push_back(conv.transposed ? table.is_connected(y, x) : table.is_connected(x, y));
    }
  }
  conv.wiring = std::make_shared<kernels::Wiring>(conv.x_channels, conv.y_channels, std::move(cells));
}

void check_output_padding(const ResolvedConv& conv, const ConvOptions& options) {
  const Int3 extra = options.output_padding;
  check_range(conv, "output_padding", extra, 0);
  if (extra != 0 && (!conv.transposed || options.padding.is_same())) {
    fail("{}: output_padding is for transposed convolutions whose padding is not SAME, so it must be 0, but is {}",
         conv.name(), to_string(extra));
  }
  for (int axis = 0; axis < 3; ++axis) {
    if (extra[axis] < std::max(options.stride[axis], options.dilation[axis])) continue;
    fail("{}: output_padding {} must be below stride {} or dilation {} on every axis", conv.name(), to_string(extra),
         to_string(options.stride), to_string(options.dilation));
  }
}

void resolve_sizes(ResolvedConv& conv, const ConvOptions& options) {
  Int3 in;
  Int3 out;
  Int3 front = options.padding.front();
  Int3 back = options.padding.back();
  for (int axis = 0; axis < 3; ++axis) {
    in[axis] = conv.input_shape[conv.data_axes[2 + axis]];
    conv.kernel[axis] = conv.weight_shape[conv.weight_axes[2 + axis]];
  }
  if (count_elements({in.d, in.h, in.w}) == 0 || std::max({in.d, in.h, in.w}) > largest_option * largest_option) {
    fail("{}: input {} must have from 1 to 2^40 voxels along each axis", conv.name(), to_string(conv.input_shape));
  }
  check_range(conv, "the kernel size", conv.kernel, 1);
  check_range(conv, "stride", conv.stride = options.stride, 1);
  check_range(conv, "dilation", conv.dilation = options.dilation, 1);
  check_range(conv, "padding", front, 0);
  check_range(conv, "padding", back, 0);
  check_output_padding(conv, options);

  for (int axis = 0; axis < 3; ++axis) {
    const std::int64_t i = in[axis];
    const std::int64_t s = conv.stride[axis];
    const std::int64_t reach = (conv.kernel[axis] - 1) * conv.dilation[axis] + 1;
    if (options.padding.is_same()) {
      out[axis] = conv.transposed ? i * s : (i + s - 1) / s;
      const std::int64_t total =
          std::max<std::int64_t>(conv.transposed ? reach - s : (out[axis] - 1) * s + reach - i, 0);
      front[axis] = total / 2;
      back[axis] = total - total / 2;
    } else if (conv.transposed) {
      out[axis] = (i - 1) * s + reach - front[axis] - back[axis] + options.output_padding[axis];
    } else {
      const std::int64_t room = i + front[axis] + back[axis] - reach;
      out[axis] = room < 0 ? 0 : room / s + 1;
    }
    if (out[axis] >= 1) continue;
    fail("{}: input {} gives no output along {}, with a kernel that reaches over {} voxels and padding of {} + {}",
         conv.name(), to_string(conv.input_shape), "DHW"[axis], reach, front[axis], back[axis]);
  }
  conv.padding = Padding::sides(front, back);
  conv.pad = front;
  conv.x_size = conv.transposed ? out : in;
  conv.y_size = conv.transposed ? in : out;
  conv.batch = conv.input_shape[conv.data_axes[0]];

  const Shape logical = {conv.batch, conv.transposed ? conv.x_channels : conv.y_channels, out.d, out.h, out.w};
  conv.output_shape.resize(5);
  for (int axis = 0; axis < 5; ++axis) conv.output_shape[conv.data_axes[axis]] = logical[axis];
  count_elements(conv.input_shape);  // throws for a shape that no tensor can have
  count_elements(conv.output_shape);
}

std::shared_ptr<const ResolvedConv> resolve(bool transposed, const Shape& input, const Shape& weight,
                                            const ConvOptions& options) {
  auto conv = std::make_shared<ResolvedConv>();
  conv->transposed = transposed;
  conv->input_shape = input;
  conv->weight_shape = weight;
  conv->flip = options.flip;
  resolve_layouts(*conv, options);
  resolve_channels(*conv, options);
  resolve_sizes(*conv, options);
  return conv;
}

}  // namespace

ConvGeometry ConvGeometry::conv3d(const Shape& input, const Shape& weight, const ConvOptions& options) {
  return ConvGeometry(resolve(/*transposed=*/false, input, weight, options));
}

ConvGeometry ConvGeometry::conv_transpose3d(const Shape& input, const Shape& weight, const ConvOptions& options) {
  return ConvGeometry(resolve(/*transposed=*/true, input, weight, options));
}

bool ConvGeometry::is_transposed() const { return resolved_->transposed; }
const Shape& ConvGeometry::input_shape() const { return resolved_->input_shape; }
const Shape& ConvGeometry::weight_shape() const { return resolved_->weight_shape; }
const Shape& ConvGeometry::output_shape() const { return resolved_->output_shape; }
std::int64_t ConvGeometry::in_channels() const { return input_shape()[resolved_->data_axes[1]]; }
std::int64_t ConvGeometry::out_channels() const { return output_shape()[resolved_->data_axes[1]]; }
Int3 ConvGeometry::kernel_size() const { return resolved_->kernel; }
Int3 ConvGeometry::stride() const { return resolved_->stride; }
Int3 ConvGeometry::dilation() const { return resolved_->dilation; }
Padding ConvGeometry::padding() const { return resolved_->padding; }

double ConvGeometry::flops() const {
  const ResolvedConv& conv = *resolved_;
  return 2.0 * conv.batch * conv.y_size.product() * conv.kernel.product() * conv.connected_pairs;
}

}  // namespace voxgrad
