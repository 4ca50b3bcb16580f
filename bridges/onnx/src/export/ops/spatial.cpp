// Pooling, resizing, padding and sampling.
#include <algorithm>
#include <cmath>
#include <limits>
#include <voxgrad/interpolate.hpp>

#include "export/traced_op.hpp"
#include "layout.hpp"

namespace voxgrad::onnx_bridge {
namespace {

// ONNX Runtime pools and resizes only floats.
DType pooled_dtype(const TracedOp& op) { return op.dtype(0) == DType::Float64 ? DType::Float64 : DType::Float32; }

Translation on_floats(std::string_view name, std::string (*write)(const TracedOp&, Builder&, const std::string& x)) {
  return {name, [write](const TracedOp& op, Builder& out) {
            const DType dtype = pooled_dtype(op);
            return out.cast(write(op, out, converted_input(op, out, 0, dtype)), dtype, op.result_dtype());
          }};
}

// Runtimes differ over `ceil_mode`, so its last windows are written as more padding behind, which counts in no average.
// That is at most a stride less one, and no window may start in it.
std::string write_sliding_pool(const TracedOp& op, Builder& out, const std::string& x) {
  const auto kernel = op.get<Int3>("kernel");
  const auto stride = op.get<Int3>("stride");
  const auto dilation = op.get<Int3>("dilation");
  Int3 front = op.get<Int3>("padding");
  Int3 back = front;
  bool is_past_kernel = false;
  for (std::int64_t axis = 0; op.get<bool>("ceil_mode") && axis < 3; ++axis) {
    back[axis] = std::min(front[axis] + stride[axis] - 1, (kernel[axis] - 1) * dilation[axis]);
    is_past_kernel = is_past_kernel || back[axis] >= kernel[axis];
  }
  const std::string image = kernel.d == 1 ? out.without_axis(x, 2) : "";
  const std::int64_t axes = image.empty() ? 3 : 2;
  std::string input = image.empty() ? x : image;

  // A pooling's own padding must be less than its kernel, and counts in an average all or not at all.
  const bool is_max = op.name() == "max_pool3d";
  const bool counts_padding = !is_max && op.get<bool>("count_include_pad");
  if (is_past_kernel || (counts_padding && back != front && front != 0)) {
    const Int3 behind = is_max ? back : front;
    Shape pads = last_of(axes, {front, behind});
    pads.insert(pads.begin() + axes, 2, 0);
    pads.insert(pads.begin(), 2, 0);
    const double filling = is_max ? -std::numeric_limits<double>::infinity() : 0;
    input = out.node("Pad", {input, out.integers(pads), out.number(filling, pooled_dtype(op))});
    back = {back.d - behind.d, back.h - behind.h, back.w - behind.w};
    front = 0;
  }
  Builder::NodeAttributes attributes = {{"kernel_shape", last_of(axes, {kernel})},
                                        {"strides", last_of(axes, {stride})},
                                        {"pads", last_of(axes, {front, back})}};
  if (is_max) attributes["dilations"] = last_of(axes, {dilation});
  if (!is_max) attributes["count_include_pad"] = std::int64_t{counts_padding && back == front};
  const std::string y = out.node(is_max ? "MaxPool" : "AveragePool", {input}, attributes);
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

/// The float32 that makes a runtime do what the op did. An axis that keeps its size is copied, whatever the factor.
double scale_for(double factor, const Size& from, const Size& to) {
  const auto rounded = static_cast<float>(factor);
  for (const float scale : {1.0F, rounded, std::nextafter(rounded, INFINITY), std::nextafter(rounded, 0.0F)}) {
    const auto gives = [&](std::int64_t before, std::int64_t after) {  // in either precision
      return (before != after || scale == 1 || before == 1) && std::floor(before * scale) == after &&
             std::floor(before * double{scale}) == after;
    };
    if (std::ranges::equal(from.each, to.each, gives)) return scale;
  }
  if (!from.is_fixed()) throw CallsDisagree();
  return factor;
}

/// Whether sizes are fixed and no multiples of the input's, so that an output may lie just between two voxels.
bool has_fixed_ties(const TracedOp& op) {
  bool has_ties = false;
  for (std::int64_t axis = 2; axis < op.rank(0); ++axis) {
    const Size from = op.shape(0)[axis];
    const Size to = op.result_shape()[axis];
    if (!from.is_fixed() || !to.is_fixed()) return false;
    has_ties = has_ties || to.fixed() % from.fixed() != 0;
  }
  return has_ties;
}

/// Each runtime rounds such a tie in its own way. So the op itself is asked for the voxels, by resizing their numbers.
std::string gather_nearest(const TracedOp& op, Builder& out, std::string y, const std::vector<double>& factors) {
  for (std::int64_t axis = 2; axis < op.rank(0); ++axis) {
    InterpolateOptions options;
    options.mode = op.get<std::string>("mode") == "nearest" ? InterpolateMode::Nearest : InterpolateMode::NearestExact;
    if (factors.empty()) options.size = {1, op.result_shape()[axis].fixed()};
    if (!factors.empty()) options.scale_factor = {1, factors[(axis - 2) % factors.size()]};
    const Tensor voxels = interpolate(arange(op.shape(0)[axis].fixed()).reshape({1, 1, 1, -1}), options);
    y = out.node("Gather", {y, out.constant(voxels.reshape({-1}))}, {{"axis", axis}});
  }
  return y;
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
  if (mode != "linear" && has_fixed_ties(op)) return gather_nearest(op, out, x, factors);
  if (factors.empty()) return out.node("Resize", {x, "", "", out.sizes(op.result_shape())}, attributes);
  std::vector<double> scales = {1, 1};
  for (std::int64_t axis = 2; axis < op.rank(0); ++axis) {
    scales.push_back(scale_for(factors[(axis - 2) % factors.size()], op.shape(0)[axis], op.result_shape()[axis]));
  }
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
  const Sizes pads = pads_within(op, 0, INT64_MAX);
  if (mode != "circular")
    return crop(out.node("Pad", {op[0], out.sizes(pads)}, {{"mode", mode == "reflect" ? "reflect" : "edge"}}));

  std::string y = crop(op[0]);
  for (std::int64_t axis = 0; axis < op.rank(0); ++axis) {  // OpenVINO lacks the mode "wrap"
    const auto part = [&](std::int64_t start, std::int64_t end) {
      return out.node("Slice", {y, out.integers({start}), out.integers({end}), out.integers({axis})});
    };
    Names parts = {y};
    if (const std::int64_t front = pads[axis].fixed(); front > 0) parts.insert(parts.begin(), part(-front, INT64_MAX));
    if (const std::int64_t back = pads[op.rank(0) + axis].fixed(); back > 0) parts.push_back(part(0, back));
    if (parts.size() > 1) y = out.node("Concat", parts, {{"axis", axis}});
  }
  return y;
}

// An image ran as a volume of depth 1, and is written as an image again. OpenVINO samples nothing else.
std::string write_grid_sample(const TracedOp& op, Builder& out) {
  const Builder::NodeAttributes attributes = {{"mode", op.get<std::string>("mode")},
                                              {"padding_mode", op.get<std::string>("padding_mode")},
                                              {"align_corners", std::int64_t{op.get<bool>("align_corners")}}};
  if (!op.get<bool>("is_image")) return out.node("GridSample", {op[0], op[1]}, attributes);
  const std::string grid =
      out.node("Slice", {out.without_axis(op[1], 1), out.integers({0}), out.integers({2}), out.integers({3})});
  return out.unsqueeze(out.node("GridSample", {out.without_axis(op[0], 2), grid}, attributes), 2);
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
