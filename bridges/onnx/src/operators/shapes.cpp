// Constants, shape arithmetic, and operators that move elements without looking at them.
#include <algorithm>
#include <array>
#include <cmath>
#include <voxgrad/arithmetic.hpp>
#include <voxgrad/rearrange.hpp>

#include "layout.hpp"
#include "memory_limit.hpp"
#include "operators/chained_concat.hpp"

namespace voxgrad::onnx_bridge {
namespace {

Tensor identity(const Tensor& x) { return x; }
// An export cannot follow what a graph does with sizes, so these two ask as a user's code would.
Tensor element_count(const Tensor& x) { return narrowed({x.numel(CallSite({}, "a Size node", 0))}, {}); }

Function build_constant(NodeReader& node) {
  std::vector<Tensor> given;
  if (const auto* value = node.find<Tensor>("value")) given.push_back(*value);
  if (const auto* value = node.find<std::int64_t>("value_int")) given.push_back(narrowed({*value}, {}));
  if (const auto* list = node.find<Shape>("value_ints")) given.push_back(narrowed(*list, {std::ssize(*list)}));
  if (const auto* value = node.find<double>("value_float")) given.push_back(full({}, *value));
  if (const auto* list = node.find<std::vector<double>>("value_floats")) {
    given.push_back(tensor(*list).to(DType::Float32));
  }
  if (given.size() != 1) node.refuse("anything but one value of numbers");
  return [given](const Inputs& /*in*/) { return given; };
}

Function build_constant_of_shape(NodeReader& node) {
  const auto* const given = node.find<Tensor>("value");
  const Tensor value = given != nullptr ? *given : zeros({});
  return
      [number = value.item(), dtype = value.dtype()](const Inputs& in) { return full(in.integers(0), number, dtype); };
}

Function build_shape(NodeReader& node) {
  return [start = node.integer("start", 0), end = node.integer("end", INT64_MAX)](const Inputs& in) {
    return narrowed(in[0].shape(CallSite({}, "a Shape node", 0)), {in[0].dim()}).slice(0, start, end);
  };
}

Tensor range(const Inputs& in) {
  const double start = in[0].item();
  const double step = in[2].item();
  const double count = std::max(std::ceil((in[1].item() - start) / step), 0.0);
  if (step == 0 || std::isnan(count)) fail("there is no range from {} to {} in steps of {}", start, in[1].item(), step);
  MemoryLimit::check(16 * count);
  return (arange(static_cast<std::int64_t>(count), DType::Float64) * step + start).to(in[0].dtype());
}

Function build_range(NodeReader& node) {
  node.integer("stash_type", 0);  // it is always computed in float64
  return range;
}

// A size of 0 is that of the input's axis, unless `allowzero`.
Function build_reshape(NodeReader& node) {
  return [allows_zero = node.flag("allowzero")](const Inputs& in) {
    return in[0].reshape(allows_zero ? in.integers(1) : with_copied_sizes(in.integers(1), in[0]));
  };
}

Function build_flatten(NodeReader& node) {
  return [given = node.integer("axis", 1)](const Inputs& in) {
    const Tensor& x = in[0];
    const std::int64_t axis = given == x.dim() ? given : axis_in(given, x.dim());
    return x.reshape({count_between(x, 0, axis), count_between(x, axis, x.dim())});
  };
}

// The axes are an attribute before opset 13, and an input from then on. Here none means all of size 1.
Function squeezing(const Shape& attribute) {
  return [attribute](const Inputs& in) {
    Tensor y = in[0];
    const Shape axes = axes_in(in.has(1) ? in.integers(1) : attribute, y.dim());
    for (std::int64_t axis = y.dim() - 1; axis >= 0; --axis) {
      if (axes.empty() ? y.size(axis) != 1 : std::ranges::count(axes, axis) == 0) continue;
      if (y.size(axis) != 1) fail("axis {} of {} must have size 1", axis, to_string(in[0].shape()));
      y = y.squeeze(axis);
    }
    return y;
  };
}

Function build_squeeze(NodeReader& node) { return squeezing(node.integers_before_input("axes")); }

// PyTorch's `squeeze` of a free axis. See `read_squeeze_if`.
Function build_squeeze_if(NodeReader& node) {
  return [squeeze = squeezing(node.integers("axes"))](const Inputs& in) {
    return in[1].item() != 0 ? squeeze({{in[0]}}) : in[0];
  };
}

Function build_unsqueeze(NodeReader& node) {
  return [attribute = node.integers_before_input("axes")](const Inputs& in) {
    Tensor y = in[0];
    Shape axes = in.has(1) ? in.integers(1) : attribute;
    if (!in.has(1) && axes.empty()) fail("it is given no axes");
    if (std::ssize(axes) > max_rank) fail("it adds {} axes, and the limit is {}", axes.size(), max_rank);
    axes = axes_in(axes, y.dim() + std::ssize(axes));
    std::ranges::sort(axes);
    for (const std::int64_t axis : axes) y = y.unsqueeze(axis);
    return y;
  };
}

Function build_transpose(NodeReader& node) {
  return [order = node.integers("perm")](const Inputs& in) {
    const Shape axes = logical_order(in[0].dim());
    return in[0].permute(order.empty() ? Shape(axes.rbegin(), axes.rend()) : order);
  };
}

// The input and the shape broadcast against each other.
Tensor expanded(const Inputs& in) {
  const Tensor& x = in[0];
  Shape shape = in.integers(1);
  shape.insert(shape.begin(), std::max<std::int64_t>(x.dim() - std::ssize(shape), 0), 1);
  for (std::int64_t back = 1; back <= x.dim(); ++back) {
    if (shape.end()[-back] == 1) shape.end()[-back] = x.size(-back);
  }
  MemoryLimit::check(static_cast<double>(count_elements(shape) * size_of(x.dtype())));  // a view, until it is read
  return x.expand(shape);
}

Tensor tiled(const Inputs& in) {
  const Shape repeats = in.integers(1);
  if (std::ssize(repeats) != in[0].dim()) {
    fail("input {} needs a count for each axis, but got {}", to_string(in[0].shape()), to_string(repeats));
  }
  return repeat(in[0], repeats);
}

Function build_concat(NodeReader& node) {
  return [axis = node.required<std::int64_t>("axis"), link = node.link()](const Inputs& in) {
    return link ? chained_concat(in, *link) : cat(in.tensors, axis);
  };
}

// Without sizes the parts are equal, but for a smaller last one.
Function build_split(NodeReader& node) {
  const std::int64_t parts = node.output_count();
  if (node.integer("num_outputs", parts) != parts) fail("num_outputs must be its {} outputs", parts);
  return [parts, axis = node.integer("axis", 0), attribute = node.integers_before_input("split")](const Inputs& in) {
    const std::int64_t length = in[0].size(axis);
    Shape sizes = in.has(1) ? in.integers(1) : attribute;
    if (sizes.empty()) {
      const std::int64_t each = (length + parts - 1) / parts;
      for (std::int64_t i = 0; i < parts; ++i) sizes.push_back(std::clamp<std::int64_t>(length - i * each, 0, each));
    }
    if (std::ssize(sizes) != parts || (parts == 1 && sizes[0] != length)) {
      fail("sizes {} do not cut an axis of {} into {} parts", to_string(sizes), length, parts);
    }
    return split(in[0], sizes, axis);
  };
}

// Each block of b x b pixels trades places with b^2 channels. In the mode DCR the place in the block counts slower than
// the channel, and in CRD faster.
template <bool to_space>
Function build_block_move(NodeReader& node) {
  const auto b = node.required<std::int64_t>("blocksize");
  if (b < 1 || b > 1 << 16) fail("blocksize must be from 1 to 65536, but is {}", b);
  return [b, is_dcr = node.choice("mode", {"DCR", "CRD"}) == "DCR"](const Inputs& in) {
    const Tensor& x = in[0];
    if (x.dim() != 4) fail("expected an input (N, C, H, W), but got {}", to_string(x.shape()));
    const auto [n, c, h, w] = std::array{x.size(0), x.size(1), x.size(2), x.size(3)};
    if constexpr (to_space) {
      const Tensor blocks = is_dcr ? x.reshape({n, b, b, c / b / b, h, w}).permute({0, 3, 4, 1, 5, 2})
                                   : x.reshape({n, c / b / b, b, b, h, w}).permute({0, 1, 4, 2, 5, 3});
      return blocks.reshape({n, c / b / b, count_elements({h, b}), count_elements({w, b})});
    } else {
      const Tensor blocks = x.reshape({n, c, h / b, b, w / b, b});
      return blocks.permute(is_dcr ? Shape{0, 3, 5, 1, 2, 4} : Shape{0, 1, 3, 5, 2, 4})
          .reshape({n, count_elements({c, b, b}), h / b, w / b});
    }
  };
}

}  // namespace

Shape with_copied_sizes(Shape shape, const Tensor& x) {
  for (std::int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    if (shape[axis] == 0) shape[axis] = x.size(axis);
  }
  return shape;
}

std::vector<Operator> shape_operators() {
  return {{"Concat", "X*", build_concat},
          {"Constant", "", build_constant},
          {"ConstantOfShape", "S", build_constant_of_shape},
          {"DepthToSpace", "X", build_block_move<true>},
          {"Expand", "XS", plain<expanded>},
          {"Flatten", "X", build_flatten},
          {"Identity", "X", plain<identity>},
          {"Range", "SSS", build_range},
          {"Reshape", "XS", build_reshape},
          {"Shape", "L", build_shape},
          {"Size", "L", plain<element_count>},
          {"SpaceToDepth", "X", build_block_move<false>},
          {"Split", "Xs", build_split, SIZE_MAX},
          {"Squeeze", "Xs", build_squeeze},
          {"SqueezeIf", "|XS", build_squeeze_if},
          {"Tile", "XS", plain<tiled>},
          {"Transpose", "X", build_transpose},
          {"Unsqueeze", "Xs", build_unsqueeze}};
}

}  // namespace voxgrad::onnx_bridge
