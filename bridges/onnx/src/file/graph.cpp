#include "file/graph.hpp"

#include <algorithm>

#include "fail.hpp"

namespace voxgrad::onnx_bridge {

void remove_unused(Graph& graph) {
  std::set<std::string> used;
  for (const Port& output : graph.outputs) used.insert(output.name);
  const auto is_unused = [&](const std::string& name) { return name.empty() || !used.contains(name); };
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    std::ranges::replace_if(node->outputs, is_unused, "");
    if (!std::ranges::all_of(node->outputs, is_unused)) used.insert(node->inputs.begin(), node->inputs.end());
  }
  std::erase_if(graph.nodes, [&](const Node& node) { return std::ranges::all_of(node.outputs, is_unused); });
  std::erase_if(graph.initializers, [&](const auto& initializer) { return is_unused(initializer.first); });
}

bool is_filled(const Graph& graph, const std::string& name, double value) {
  constexpr std::int64_t longest = 1 << 14;  // it is asked of a norm's weights, and may be asked for each node
  const auto found = graph.initializers.find(name);
  if (found == graph.initializers.end() || found->second.numel() == 0 || found->second.numel() > longest) return false;
  return std::ranges::count(found->second.to_vector<double>(), value) == found->second.numel();
}

Tensor narrowed(const std::vector<std::int64_t>& values, const Shape& shape) {
  constexpr std::int64_t endless = std::int64_t{1} << 60;
  std::vector<std::int32_t> narrow;
  narrow.reserve(values.size());
  for (const std::int64_t value : values) {
    narrow.push_back(static_cast<std::int32_t>(std::clamp<std::int64_t>(value, INT32_MIN, INT32_MAX)));
    if (narrow.back() != value && value > -endless && value < endless) {
      fail("whole numbers must fit an int32, but one is {}", value);
    }
  }
  return tensor(narrow, shape).detach();
}

}  // namespace voxgrad::onnx_bridge
