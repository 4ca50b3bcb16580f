// Views, rearranging, indexing and reductions.
#include <algorithm>

#include "export/traced_op.hpp"
#include "operators/operator.hpp"

namespace voxgrad::onnx_bridge {
namespace {

// ONNX has two ways to leave a size open: 0 copies the input's, and one -1 takes whatever is left.
std::string write_reshape(const TracedOp& op, Builder& out) {
  const Sizes before = op.shape(0);
  Sizes shape = op.result_shape();
  if (std::ranges::count(shape, out.fixed_size(0)) > 0) {
    return out.node("Reshape", {op[0], out.sizes(shape)}, {{"allowzero", std::int64_t{1}}});
  }
  for (std::size_t axis = 0; axis < std::min(shape.size(), before.size()); ++axis) {
    if (!shape[axis].is_fixed() && shape[axis] == before[axis]) shape[axis] = out.fixed_size(0);
  }
  const auto is_less_open = [](const Size& a, const Size& b) {
    return std::set(a.each.begin(), a.each.end()).size() < std::set(b.each.begin(), b.each.end()).size();
  };
  const auto most_open = std::ranges::max_element(shape, is_less_open);  // a product of sizes, if there is one
  if (most_open != shape.end() && !most_open->is_fixed()) *most_open = out.fixed_size(-1);
  return out.node("Reshape", {op[0], out.sizes(shape)});
}

std::string write_expand(const TracedOp& op, Builder& out) {
  const Sizes before = op.shape(0);
  Sizes shape = op.result_shape();
  for (std::int64_t back = 1; back <= std::ssize(before); ++back) {
    if (shape.end()[-back] == before.end()[-back]) shape.end()[-back] = out.fixed_size(1);
  }
  return out.node("Expand", {op[0], out.sizes(shape)});
}

std::string write_permute(const TracedOp& op, Builder& out) {
  return op.rank(0) == 0 ? op[0] : out.node("Transpose", {op[0]}, {{"perm", op.get<Shape>("axes")}});
}

std::string write_unsqueeze(const TracedOp& op, Builder& out) { return out.unsqueeze(op[0], op.get("axis")); }

std::string write_squeeze(const TracedOp& op, Builder& out) {
  if (std::ssize(op.result_shape()) == op.rank(0)) return op[0];
  const std::string before = out.without_axis(op[0], op.get("axis"));
  return before.empty() ? out.node("Squeeze", {op[0], out.integers({op.get("axis")})}) : before;
}

/// The op's slice, taken from `axis` of `name`.
std::string slice_of(const TracedOp& op, Builder& out, const std::string& name, std::int64_t axis) {
  return out.node("Slice", {name, out.sizes({op.size("start")}), out.sizes({op.size("end")}), out.integers({axis}),
                            out.sizes({op.size("step")})});
}

std::string write_slice(const TracedOp& op, Builder& out) { return slice_of(op, out, op[0], op.get("axis")); }

std::string write_slice_scatter(const TracedOp& op, Builder& out) {
  const std::int64_t axis = op.get("axis");
  const std::string length = out.node("Gather", {out.node("Shape", {op[0]}), out.number(axis, DType::Int32)});
  const std::string all = out.node("Range", {out.number(0, DType::Int32), length, out.number(1, DType::Int32)});
  const std::string places = out.node("Reshape", {slice_of(op, out, all, 0), out.integers(along(axis, op.rank(0)))});
  const std::string index = out.node("Expand", {places, out.node("Shape", {op[1]})});
  return out.node("ScatterElements", {op[0], index, op[1]}, {{"axis", axis}});
}

std::string write_cat(const TracedOp& op, Builder& out) {
  Names parts;
  for (std::size_t i = 0; i < op.input_count(); ++i) parts.push_back(converted_input(op, out, i));
  return out.node("Concat", parts, {{"axis", op.get("axis")}});
}

std::string write_flip(const TracedOp& op, Builder& out) { return flipped(out, op[0], op.get<Shape>("axes")); }

std::string write_gather(const TracedOp& op, Builder& out) {
  return out.node("GatherElements", {op[0], op[1]}, {{"axis", op.get("axis")}});
}

std::string write_scatter_add(const TracedOp& op, Builder& out) {
  return out.node("ScatterElements", {op[0], op[2], converted_input(op, out, 1)},
                  {{"axis", op.get("axis")}, {"reduction", "add"}});
}

// The op gives the indices alone, and a `gather` takes the values.
std::string write_topk(const TracedOp& op, Builder& out) {
  return out.node_with_outputs(2, "TopK", {op[0], out.sizes({op.size("k")})},
                               {{"axis", op.get("axis")}, {"largest", std::int64_t{op.get<bool>("largest")}}})[1];
}

std::string write_cumsum(const TracedOp& op, Builder& out) {
  return out.node("CumSum", {converted_input(op, out, 0), out.number(op.get("axis"), DType::Int32)});
}

Translation along_axis(std::string_view name, const char* onnx_op) {
  return {name, [=](const TracedOp& op, Builder& out) {
            return out.node(onnx_op, {op[0]}, {{"axis", op.get("axis")}});
          }};
}

std::string reduced_as(const TracedOp& op, Builder& out, const char* onnx_op, const std::string& name) {
  return reduced(out, onnx_op, name, op.get<Shape>("axes"), op.get<bool>("keepdim"));
}

Translation reduction(std::string_view name, const char* onnx_op) {
  return {name,
          [=](const TracedOp& op, Builder& out) { return reduced_as(op, out, onnx_op, converted_input(op, out, 0)); }};
}

// mean((x - mean)^2) n / (n - correction), where n elements are behind each result.
std::string write_var(const TracedOp& op, Builder& out) {
  const std::string centred = out.node("Sub", {op[0], reduced(out, "ReduceMean", op[0], op.get<Shape>("axes"), true)});
  std::string y = reduced_as(op, out, "ReduceMean", out.node("Mul", {centred, centred}));
  if (op.get<double>("correction") == 0) return y;
  const std::string count = out.node("Div", {out.node("Size", {op[0]}), out.node("Size", {y})});
  const std::string n = out.cast(count, DType::Int32, op.dtype(0));
  const std::string fewer = out.node("Sub", {n, out.number(op.get<double>("correction"), op.dtype(0))});
  return out.node("Mul", {y, out.node("Div", {n, out.node("Relu", {fewer})})});
}

// Along one axis, or else among all the elements.
Translation place_of_extreme(std::string_view name, const char* onnx_op) {
  return {name, [=](const TracedOp& op, Builder& out) {
            const auto axes = op.get<Shape>("axes");
            const std::string x = converted_input(op, out, 0, op.dtype(0) == DType::Bool ? DType::Int32 : op.dtype(0));
            if (axes.size() == 1) {
              return out.node(onnx_op, {x}, {{"axis", axes[0]}, {"keepdims", std::int64_t{op.get<bool>("keepdim")}}});
            }
            const std::string place = out.node(onnx_op, {out.node("Reshape", {x, out.integers({-1})})});
            return out.node("Reshape", {place, out.sizes(op.result_shape())});
          }};
}

}  // namespace

std::string flipped(Builder& out, const std::string& name, const Shape& axes) {
  if (axes.empty()) return name;
  const std::string backwards = out.integers(Shape(axes.size(), -1));
  return out.node("Slice",
                  {name, backwards, out.integers(Shape(axes.size(), INT64_MIN)), out.integers(axes), backwards});
}

std::string reduced(Builder& out, const char* onnx_op, const std::string& name, const Shape& axes, bool keeps_axes) {
  return axes.empty() ? name : out.node(onnx_op, {name, out.integers(axes)}, {{"keepdims", std::int64_t{keeps_axes}}});
}

std::vector<Translation> axis_translations() {
  return {{"reshape", write_reshape},
          {"expand", write_expand},
          {"permute", write_permute},
          {"unsqueeze", write_unsqueeze},
          {"squeeze", write_squeeze},
          {"slice", write_slice},
          {"slice_scatter", write_slice_scatter},
          {"cat", write_cat},
          {"flip", write_flip},
          {"gather", write_gather},
          {"scatter_add", write_scatter_add},
          {"topk", write_topk},
          {"cumsum", write_cumsum},
          {"var", write_var},
          along_axis("softmax", "Softmax"),
          along_axis("log_softmax", "LogSoftmax"),
          reduction("sum", "ReduceSum"),
          reduction("mean", "ReduceMean"),
          reduction("amax", "ReduceMax"),
          reduction("max", "ReduceMax"),
          reduction("amin", "ReduceMin"),
          reduction("min", "ReduceMin"),
          place_of_extreme("argmax", "ArgMax"),
          place_of_extreme("argmin", "ArgMin")};
}

}  // namespace voxgrad::onnx_bridge
