#include "export/translate.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

namespace voxgrad::onnx_bridge {
namespace {

constexpr std::int64_t written_opset = 20;  // the first with Gelu, and with GridSample on volumes

const Translation* find_translation(const Trace::Op& op) {
  static const std::map<std::string_view, Translation> translations = [] {
    std::map<std::string_view, Translation> all;
    for (const auto table :
         {axis_translations, elementwise_translations, spatial_translations, weighted_translations}) {
      for (const Translation& row : table()) all.emplace(row.op, row);
    }
    return all;
  }();
  const auto found = translations.find(op.name);
  return found != translations.end() && op.descriptor != nullptr && op.outputs.size() == 1 ? &found->second : nullptr;
}

/// A few whole numbers that differ between the calls are sizes, as in `x / x.size(1)`.
std::string write_as_sizes(const std::vector<Tensor>& each, Builder& out) {
  constexpr std::int64_t most = 16;
  if (each[0].numel() > most) throw CallsDisagree();
  Sizes sizes(each[0].numel());
  for (const Tensor& tensor : each) {
    if (tensor.shape() != each[0].shape()) throw CallsDisagree();
    auto size = sizes.begin();
    for (const double value : tensor.to_vector<double>()) {
      if (value != std::floor(value) || std::abs(value) > INT32_MAX) throw CallsDisagree();
      size++->each.push_back(static_cast<std::int64_t>(value));
    }
  }
  return out.cast(out.node("Reshape", {out.sizes(sizes), out.integers(each[0].shape())}), DType::Int32,
                  each[0].dtype());
}

/// A tensor that no op made. It may follow the inputs' sizes, as those of `zeros_like` and `arange` do.
std::string write_constant(const Calls& calls, std::int64_t id, Builder& out) {
  std::vector<Tensor> each;
  for (const Call* call : calls) each.push_back(call->values[id].constant.detach());
  const auto all_equal = [&](const auto& made_like) {
    return std::ranges::all_of(each,
                               [&](const Tensor& tensor) { return have_same_elements(tensor, made_like(tensor)); });
  };
  const Tensor& first = each[0];
  if (all_equal([&](const Tensor& /*tensor*/) { return first; })) return out.constant(first);

  const double filling = first.numel() > 0 ? first.at(Shape(first.dim(), 0)) : 0;
  if (all_equal([&](const Tensor& tensor) { return full_like(tensor, filling); })) {
    return out.node("ConstantOfShape", {out.sizes(shape_in(calls, id))},
                    {{"value", full({1}, filling, carried_as(first.dtype()))}});
  }
  if (all_equal([](const Tensor& tensor) { return arange(tensor.numel()); })) {
    const std::string count = out.node("Squeeze", {out.sizes(shape_in(calls, id))});
    const std::string range = out.node("Range", {out.number(0, DType::Int32), count, out.number(1, DType::Int32)});
    return out.cast(range, DType::Int32, first.dtype());
  }
  return write_as_sizes(each, out);
}

class Translator {
 public:
  Translator(const Calls& calls, const Names& input_names, const Names& output_names)
      : calls_(calls),
        first_(*calls[0]),
        names_(first_.values.size()),
        out_(graph_, calls.size(), reserved_names(input_names, output_names)) {
    for (std::size_t id = 0; id < input_names.size(); ++id) add_input(static_cast<std::int64_t>(id), input_names[id]);
    for (std::size_t index = 0; index < first_.ops.size(); ++index) add_op(index);
    out_.enter("");
    for (std::size_t i = 0; i < output_names.size(); ++i) add_output(first_.outputs[i], output_names[i]);
    remove_unused(graph_);
    for (Node& node : graph_.nodes) {  // TopK must name its values, even if only its indices are read
      if (node.outputs[0].empty()) node.outputs[0] = node.name;
    }
  }

  Graph take() { return std::move(graph_); }

 private:
  std::set<std::string> reserved_names(Names names, const Names& more) const {
    names.insert(names.end(), more.begin(), more.end());
    for (const Call::Value& value : first_.values) {
      if (!value.name.empty()) names.push_back(value.name);
    }
    std::set<std::string> reserved;
    for (const std::string& name : names) {
      if (name.empty() || !reserved.insert(name).second) {
        fail("each input, output and parameter needs a name of its own, which \"{}\" is not", name);
      }
    }
    return reserved;
  }

  /// Equal sizes get equal names.
  Port port_for(std::int64_t id, const std::string& name) {
    const DType dtype = first_.values[id].dtype;
    Port port = {{.name = name, .dtype = is_half(dtype) ? DType::Float32 : dtype}};
    for (const Size& size : shape_in(calls_, id)) {
      const std::string own_name = fmt::format("{}_axis_{}", name, port.shape.size());
      port.axis_names.push_back(size.is_fixed() ? "" : axis_names_.emplace(size, own_name).first->second);
      port.shape.push_back(size.is_fixed() ? size.fixed() : -1);
    }
    return port;
  }

  void add_input(std::int64_t id, const std::string& name) {
    const DType dtype = graph_.inputs.emplace_back(port_for(id, name)).dtype;
    names_[id] = dtype == carried_as(dtype) ? name : out_.node("Cast", {name}, {{"to", type_for(carried_as(dtype))}});
    out_.note_shape(name, shape_in(calls_, id));
  }

  void add_if_constant(std::int64_t id) {
    if (id < 0 || !names_[id].empty()) return;
    const Call::Value& value = first_.values[id];
    if (!value.name.empty()) {
      graph_.initializers[value.name] = value.constant.detach().to(carried_as(value.dtype));
      graph_.roles[value.name] = value.is_parameter ? "parameter" : "buffer";
    }
    names_[id] = value.name.empty() ? write_constant(calls_, id, out_) : value.name;
  }

  void add_op(std::size_t index) {
    const Trace::Op& op = first_.ops[index];
    out_.enter(op.scope);
    for (const std::int64_t id : op.inputs) add_if_constant(id);
    const std::int64_t result = op.outputs[0];
    names_[result] = find_translation(op)->write(TracedOp(calls_, index, names_), out_);
    // The volume that stands for an image is about to be dropped from the graph, so its shape must not be asked for.
    if (out_.without_axis(names_[result], 2).empty()) out_.note_shape(names_[result], shape_in(calls_, result));
  }

  void add_output(std::int64_t id, const std::string& name) {
    add_if_constant(id);
    const DType dtype = graph_.outputs.emplace_back(port_for(id, name)).dtype;
    Node last = {.op = "Identity", .inputs = {names_[id]}, .outputs = {name}, .name = name};
    if (dtype != carried_as(dtype)) {
      last.op = "Cast";
      last.attributes["to"] = type_for(dtype);
    }
    graph_.nodes.push_back(std::move(last));
  }

  const Calls& calls_;
  const Call& first_;
  Names names_;  // of the values in the graph
  std::map<Size, std::string> axis_names_;
  Graph graph_ = {.opset = written_opset};
  Builder out_;
};

}  // namespace

Sizes shape_in(const Calls& calls, std::int64_t id) {
  Sizes shape(calls[0]->values.at(id).shape.size());
  for (const Call* call : calls) {
    for (std::size_t axis = 0; axis < shape.size(); ++axis) shape[axis].each.push_back(call->values[id].shape[axis]);
  }
  return shape;
}

std::string converted_input(const TracedOp& op, Builder& out, std::size_t i, DType dtype) {
  return op.has(i) ? out.cast(op[i], op.dtype(i), dtype) : "";
}

std::string converted_input(const TracedOp& op, Builder& out, std::size_t i) {
  return converted_input(op, out, i, op.result_dtype());
}

void check_exportable(const Call& call) {
  std::map<std::string, std::string> refused;  // each op, with the first module that it ran in
  for (const Trace::Op& op : call.ops) {
    if (find_translation(op) == nullptr) refused.emplace(op.name, op.scope.empty() ? "" : " (in " + op.scope + ")");
  }
  Names list;
  for (const auto& [name, place] : refused) list.push_back(name + place);
  if (!list.empty())
    fail(
        "ONNX has no operator for {}, since only built-in ops can be written; write it in those, or add it to the "
        "library",
        fmt::join(list, ", "));
  if (!call.first_read.empty()) {
    fail(
        "the network reads values that depend on its input, by {}, and the model would always do what it did for the "
        "example. Keep them in tensors: use amax(x) for amax(x).item(), where() for a branch, and cat() or "
        "slice_scatter() for copy_",
        call.first_read);
  }
}

Graph translate(const Calls& calls, const Names& input_names, const Names& output_names) {
  if (!std::ranges::all_of(calls, [&](const Call* call) { return have_same_ops(*call, *calls[0]); })) {
    throw CallsDisagree();
  }
  return Translator(calls, input_names, output_names).take();
}

}  // namespace voxgrad::onnx_bridge
