// Pooling, resizing, padding and sampling.
#include <algorithm>

#include "export/traced_op.hpp"
#include "layout.hpp"

namespace voxgrad::onnx_bridge {
namespace {

// ONNX Runtime pools and resizes only floats.
Translation on_floats(std::string_view name, std::string (*write)(const TracedOp&, Builder&, const std::string& x)) {
  return {name, [write](const TracedOp& op, Builder& out) {
            const DType dtype = op.dtype(0) == DType::Float64 ? DType::Float64 : DType::Float32;
            return out.cast(write(op, out, converted_input(op, out, 0, dtype)), dtype, op.result_dtype());
          }};
}

std::string write_sliding_pool(const TracedOp& op, Builder& out, const std::string& x) {
  const auto kernel = op.get<Int3>("kernel");
  const auto padding = op.get<Int3>("padding");
  const std::string image = kernel.d == 1 ? out.without_axis(x, 2) : "";
  const std::int64_t axes = image.empty() ? 3 : 2;
  Builder::NodeAttributes attributes = {{"kernel_shape", last_of(axes, {kernel})},
                                        {"strides", last_of(axes, {op.get<Int3>("stride")})},
                                        {"pads", last_of(axes, {padding, padding})},
                                        {"ceil_mode", std::int64_t{op.get<bool>("ceil_mode")}}};
  // Only from opset 22 on does ONNX leave out a last window that would start behind the input.
  for (std::int64_t axis = 0; op.get<bool>("ceil_mode") && axis < 3; ++axis) {
    if (op.get<Int3>("stride")[axis] + padding[axis] > kernel[axis]) out.need_opset(22);
  }
  const bool is_max = op.name() == "max_pool3d";
  if (is_max) attributes["dilations"] = last_of(axes, {op.get<Int3>("dilation")});
  if (!is_max) attributes["count_include_pad"] = std::int64_t{op.get<bool>("count_include_pad")};
  const std::string y = out.node(is_max ? "MaxPool" : "AveragePool", {image.empty() ? x : image}, attributes);
  return image.empty() ? y : out.unsqueeze(y, 2);
}

/// Pools one axis into `count` windows, of which number o covers [floor(o size / count), ceil((o + 1) size / count)).
/// They are gathered along a further axis. A window that is shorter than the longest repeats its last voxel.
std::string pool_unevenly(const TracedOp& op, Builder& out, const std::string& x, std::int64_t axis) {
  const std::int64_t size = op.shape(0)[axis].fixed();
  const std::int64_t count = op.result_shape()[axis].fixed();
  const std::int64_t longest = size / count + (size % count == 0 ? 0 : 2);
  Shape voxels;
  std::vector<double> weights;
  for (std::int64_t o = 0; o < count; ++o) {
    const std::int64_t start = o * size / count;
    const std::int64_t length = ((o + 1) * size + count - 1) / count - start;
    for (std::int64_t i = 0; i < longest; ++i) {
      voxels.push_back(start + std::min(i, length - 1));
      weights.push_back(i < length ? 1 / static_cast<double>(length) : 0);
    }
  }
  const std::string windows = out.node("Gather", {x, out.constant(tensor(voxels, {count, longest}))}, {{"axis", axis}});
  if (op.name() == "adaptive_max_pool3d") return reduced(out, "ReduceMax", windows, {axis + 1}, false);
  Shape shape = {count, longest};
  shape.resize(6 - axis, 1);
  const std::string shares = out.constant(tensor(weights, shape).to(carried_as(op.dtype(0))));
  return reduced(out, "ReduceSum", out.node("Mul", {windows, shares}), {axis + 1}, false);
}

std::string write_adaptive_pool(const TracedOp& op, Builder& out, const std::string& x) {
  std::string y = x;
  Shape whole_axes;
  for (std::int64_t axis = 2; axis < 5; ++axis) {
    const Size count = op.result_shape()[axis];
    if (count == op.shape(0)[axis]) continue;
    if (count == out.fixed_size(1)) {
      whole_axes.push_back(axis);
    } else {
      y = pool_unevenly(op, out, y, axis);
    }
  }
  return reduced(out, op.name() == "adaptive_max_pool3d" ? "ReduceMax" : "ReduceMean", y, whole_axes, true);
}

std::string write_interpolate(const TracedOp& op, Builder& out, const std::string& x) {
  const auto mode = op.get<std::string>("mode");
  const char* const transform = op.get<bool>("align_corners") ? "align_corners"
                                : mode == "nearest"           ? "asymmetric"
                                                              : "half_pixel";
  Builder::NodeAttributes attributes = {{"mode", mode == "linear" ? "linear" : "nearest"},
                                        {"coordinate_transformation_mode", transform}};
  if (mode != "linear") attributes["nearest_mode"] = mode == "nearest" ? "floor" : "round_prefer_ceil";

  const auto factors = op.get<std::vector<double>>("scale_factor");
  if (factors.empty()) return out.node("Resize", {x, "", "", out.sizes(op.result_shape())}, attributes);
  std::vector<double> scales = {1, 1};
  for (std::int64_t axis = 2; axis < op.rank(0); ++axis) scales.push_back(factors[(axis - 2) % factors.size()]);
  return out.node("Resize", {x, "", out.constant(tensor(scales).to(DType::Float32))}, attributes);
}

/// The op's amounts, each brought within two bounds, in ONNX's order: the fronts of all axes, and then their backs.
Sizes pads_within(const TracedOp& op, std::int64_t low, std::int64_t high) {
  const std::int64_t rank = op.rank(0);
  Sizes pads(2 * rank);
  for (Shape amounts : op.each<Shape>("amounts")) {
    amounts.resize(2 * rank);
    for (std::int64_t i = 0; i < 2 * rank; ++i) {
      pads[i % 2 * rank + rank - 1 - i / 2].each.push_back(std::clamp(amounts[i], low, high));
    }
  }
  return pads;
}

// Negative amounts crop. A circle is made of what is left after that, but a reflection comes first.
std::string write_pad(const TracedOp& op, Builder& out) {
  const auto mode = op.get<std::string>("mode");
  if (mode == "constant") {
    const std::string value = out.number(op.get<double>("value"), op.dtype(0));
    return out.node("Pad", {op[0], out.sizes(pads_within(op, INT64_MIN, INT64_MAX)), value});
  }
  const auto crop = [&](const std::string& name) {
    const Sizes pads = pads_within(op, INT64_MIN, 0);
    return pads == Sizes(pads.size(), out.fixed_size(0)) ? name : out.node("Pad", {name, out.sizes(pads)});
  };
  const auto extend = [&](const std::string& name, const char* onnx_mode) {
    return out.node("Pad", {name, out.sizes(pads_within(op, 0, INT64_MAX))}, {{"mode", onnx_mode}});
  };
  return mode == "circular" ? extend(crop(op[0]), "wrap") : crop(extend(op[0], mode == "reflect" ? "reflect" : "edge"));
}

std::string write_grid_sample(const TracedOp& op, Builder& out) {
  return out.node("GridSample", {op[0], op[1]},
                  {{"mode", op.get<std::string>("mode")},
                   {"padding_mode", op.get<std::string>("padding_mode")},
                   {"align_corners", std::int64_t{op.get<bool>("align_corners")}}});
}

}  // namespace

Shape last_of(std::int64_t axes, std::initializer_list<Int3> settings) {
  Shape numbers;
  for (const Int3& setting : settings) {
    for (std::int64_t axis = 3 - axes; axis < 3; ++axis) numbers.push_back(setting[axis]);
  }
  return numbers;
}

std::vector<Translation> spatial_translations() {
  return {on_floats("max_pool3d", write_sliding_pool),
          on_floats("avg_pool3d", write_sliding_pool),
          on_floats("adaptive_max_pool3d", write_adaptive_pool),
          on_floats("adaptive_avg_pool3d", write_adaptive_pool),
          on_floats("interpolate", write_interpolate),
          {"pad", write_pad},
          {"grid_sample", write_grid_sample}};
}

}  // namespace voxgrad::onnx_bridge
