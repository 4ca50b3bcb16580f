#include <algorithm>
#include <cmath>
#include <voxgrad/arithmetic.hpp>
#include <voxgrad/compare.hpp>
#include <voxgrad/conv.hpp>
#include <voxgrad/conv_geometry.hpp>
#include <voxgrad/conv_layers.hpp>
#include <voxgrad/math.hpp>
#include <voxgrad/reduce.hpp>

#include "builtin/layer_setup.hpp"

namespace voxgrad {
namespace {

std::string layer_name(bool transposed, bool planar) {
  return fmt::format("Conv{}{}d", transposed ? "Transpose" : "", planar ? 2 : 3);
}

// For each axis of a weight in `layout`, its place in PyTorch's order.
Shape axes_of(const std::string& name, const std::string& layout, bool transposed) {
  const std::string standard = transposed ? "IODHW" : "OIDHW";
  if (!layout.empty() && !std::is_permutation(layout.begin(), layout.end(), standard.begin(), standard.end())) {
    fail("{}: weight_layout must be an order of the letters OIDHW, but is \"{}\"", name, layout);
  }
  Shape axes;
  for (const char letter : layout.empty() ? standard : layout) {
    axes.push_back(static_cast<std::int64_t>(standard.find(letter)));
  }
  return axes;
}

// Refuses bad options when the layer is made, and not at its first call. It runs the op's own checks, on an empty batch
// of volumes that are just large enough for the kernel.
void check_options(bool transposed, std::int64_t in_channels, Int3 kernel, const Shape& weight,
                   const ConvOptions& options) {
  const auto sane = [](std::int64_t setting) { return std::clamp<std::int64_t>(setting, 0, 1 << 24); };  // no overflow
  Shape input = {0};
  for (std::int64_t axis = 0; axis < 3; ++axis) {
    const std::int64_t cut = sane(options.padding.front()[axis]) + sane(options.padding.back()[axis]);
    input.push_back(1 + (transposed ? cut : sane(kernel[axis] - 1) * sane(options.dilation[axis])));
  }
  input.insert(options.data_layout == "NDHWC" ? input.end() : input.begin() + 1, in_channels);
  (transposed ? ConvGeometry::conv_transpose3d : ConvGeometry::conv3d)(input, weight, options);
}

}  // namespace

ConvNd::ConvNd(Spec spec, const LayerOptions& layer)
    : weight(register_parameter("weight", {})), bias(register_parameter("bias", {})), spec_(std::move(spec)) {
  check_spec();
  initialize(layer);
}

void ConvNd::check_spec() const {
  const auto& [transposed, planar, in, out, kernel, options] = spec_;
  const std::string name = layer_name(transposed, planar);
  checked_positive(name, "in_channels", in);
  checked_positive(name, "out_channels", out);
  checked_positive(name, "kernel_size", std::min({kernel.d, kernel.h, kernel.w}));
  checked_positive(name, "groups", options.groups);
  if (in % options.groups != 0 || out % options.groups != 0) {
    fail("{}: {} groups must divide both the {} input and the {} output channels", name, options.groups, in, out);
  }
  const ConnectionTable& table = options.connections;
  if (!table.empty() && (table.inputs() != in || table.outputs() != out)) {
    fail("{}: {} input and {} output channels need a {}x{} connection table, but it is {}x{}", name, in, out, in, out,
         table.inputs(), table.outputs());
  }
}

// The weight is drawn as (rows, columns, kD, kH, kW), PyTorch's order. PyTorch takes a row's size as the fan-in, even
// when transposed; with a table only the row's connected columns count, so a table wired as groups starts as groups do.
void ConvNd::initialize(const LayerOptions& layer) {
  const auto& [transposed, planar, in, out, kernel, options] = spec_;
  const std::string name = layer_name(transposed, planar);
  const DType dtype = checked_dtype(name, layer);
  const Shape axes = axes_of(name, options.weight_layout, transposed);
  const std::int64_t rows = transposed ? in : out;
  const std::int64_t columns = (transposed ? out : in) / options.groups;
  const Shape shape = {rows, columns, kernel.d, kernel.h, kernel.w};
  check_options(transposed, in, kernel, zeros({}).expand(shape).permute(axes).shape(), options);

  Tensor connected = ones({rows, columns}, DType::Bool);
  if (!options.connections.empty()) {
    const Tensor table = options.connections.to_tensor();
    register_constant("connections", table);
    connected = transposed ? table : table.transpose(0, 1);
  }
  const Tensor fan_in = clamp(sum(connected.to(dtype), 1) * kernel.product(), 1);
  const auto draw = [&](const Shape& sizes) { return rand(sizes, dtype, generator_of(layer)) * 2 - 1; };

  Tensor taps = draw(shape) / sqrt(fan_in).reshape({rows, 1, 1, 1, 1});
  taps = where(connected.reshape({rows, columns, 1, 1, 1}), taps, 0).permute(axes);
  weight = (planar ? taps.squeeze(2) : taps).contiguous().detach().set_requires_grad().set_name("weight");
  if (layer.bias) bias = (draw({out}) / sqrt(transposed ? mean(fan_in) : fan_in)).set_requires_grad().set_name("bias");
}

std::int64_t ConvNd::count_effective(const Tensor& parameter) const {
  const ConnectionTable& table = spec_.options.connections;
  return parameter.is_same(weight) && !table.empty() ? table.count() * spec_.kernel_size.product() : parameter.numel();
}

std::string ConvNd::extra_repr() const {
  const auto& [transposed, planar, in, out, kernel, options] = spec_;
  std::string text = fmt::format("{}, {}, kernel_size={}", in, out, show(kernel, planar));
  const Padding& padding = options.padding;
  if (options.stride != 1) text += ", stride=" + show(options.stride, planar);
  if (padding.is_same()) {
    text += ", padding=same";
  } else if (padding.front() != padding.back()) {
    text += fmt::format(", padding=sides({}, {})", show(padding.front(), planar), show(padding.back(), planar));
  } else if (padding.front() != 0) {
    text += ", padding=" + show(padding.front(), planar);
  }
  if (options.dilation != 1) text += ", dilation=" + show(options.dilation, planar);
  if (options.output_padding != 0) text += ", output_padding=" + show(options.output_padding, planar);
  if (options.groups != 1) text += fmt::format(", groups={}", options.groups);
  if (!options.connections.empty())
    text += fmt::format(", connections={} of {}", options.connections.count(), in * out);
  if (options.flip) text += ", flip=true";
  if (options.data_layout != "NCDHW") text += ", data_layout=" + options.data_layout;
  if (!options.weight_layout.empty()) text += ", weight_layout=" + options.weight_layout;
  if (!bias.defined()) text += ", bias=false";
  return text;
}

Conv3d::Conv3d(std::int64_t in_channels, std::int64_t out_channels, Int3 kernel_size, const ConvOptions& options,
               const LayerOptions& layer)
    : ConvNd({/*transposed=*/false, /*planar=*/false, in_channels, out_channels, kernel_size, options}, layer) {}

Tensor Conv3d::forward(const Tensor& x) { return conv3d(x, weight, bias, options()); }

ConvTranspose3d::ConvTranspose3d(std::int64_t in_channels, std::int64_t out_channels, Int3 kernel_size,
                                 const ConvOptions& options, const LayerOptions& layer)
    : ConvNd({/*transposed=*/true, /*planar=*/false, in_channels, out_channels, kernel_size, options}, layer) {}

Tensor ConvTranspose3d::forward(const Tensor& x) { return conv_transpose3d(x, weight, bias, options()); }

}  // namespace voxgrad
