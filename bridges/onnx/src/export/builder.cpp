#include "export/builder.hpp"

#include <algorithm>

#include "fail.hpp"

namespace voxgrad::onnx_bridge {

Builder::Builder(Graph& graph, std::size_t call_count, std::set<std::string> reserved)
    : graph_(graph), call_count_(call_count), taken_(std::move(reserved)) {}

// Names are paths, such as "/encoder/0/conv1/Conv_12", which viewers show as a tree.
Names Builder::node_with_outputs(std::size_t count, const std::string& op, Names inputs, NodeAttributes attributes) {
  std::string path = fmt::format("{}{}/{}_{}", scope_.empty() ? "" : "/", scope_, op, graph_.nodes.size());
  std::ranges::replace(path, '.', '/');
  while (!inputs.empty() && inputs.back().empty()) inputs.pop_back();
  Names outputs;
  for (std::size_t i = 0; i < count; ++i) {
    std::string name = i == 0 ? path : fmt::format("{}_{}", path, i);
    while (!taken_.insert(name).second) name += '_';
    outputs.push_back(name);
  }
  graph_.nodes.push_back({op, std::move(inputs), outputs, std::move(attributes), path});
  return outputs;
}

std::string Builder::node(const std::string& op, Names inputs, NodeAttributes attributes) {
  return node_with_outputs(1, op, std::move(inputs), std::move(attributes))[0];
}

// A node and not an initializer, so that nobody takes it for a parameter.
std::string Builder::constant(const Tensor& value) {
  return node("Constant", {}, {{"value", value.to(carried_as(value.dtype()))}});
}

std::string Builder::number(double value, DType dtype) { return constant(full({}, value, carried_as(dtype))); }

std::string Builder::integers(const Shape& values) {
  std::string& name = lists_[values];
  if (!name.empty()) return name;
  return name = values.empty() ? constant(empty({0}, DType::Int32)) : node("Constant", {}, {{"value_ints", values}});
}

std::string Builder::cast(const std::string& name, DType from, DType to) {
  if (carried_as(from) == carried_as(to)) return name;
  return node("Cast", {name}, {{"to", type_for(carried_as(to))}});
}

std::string Builder::unsqueeze(const std::string& name, std::int64_t axis) {
  std::string result = node("Unsqueeze", {name, integers({axis})});
  before_unsqueeze_[{result, axis}] = name;
  return result;
}

std::string Builder::without_axis(const std::string& name, std::int64_t axis) const {
  const auto found = before_unsqueeze_.find({name, axis});
  return found != before_unsqueeze_.end() ? found->second : "";
}

}  // namespace voxgrad::onnx_bridge
