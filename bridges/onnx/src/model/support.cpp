#include <fmt/ranges.h>

#include "model/loading.hpp"
#include "model/program.hpp"

namespace voxgrad::onnx_bridge {
namespace {

constexpr std::int64_t oldest_opset = 11;
constexpr std::int64_t newest_opset = 29;

/// Whether `name` is an initializer or a Constant that holds true.
bool is_set(const std::string& name, const std::map<std::string, Tensor>& known) {
  const auto found = known.find(name);
  return found != known.end() && found->second.numel() == 1 && found->second.item() != 0;
}

}  // namespace

void check_supported(const Graph& graph) {
  if (graph.opset < oldest_opset || graph.opset > newest_opset) {
    fail("opsets {} to {} are supported, but it has opset {}", oldest_opset, newest_opset, graph.opset);
  }
  std::set<std::string> unsupported = graph.unsupported;
  std::map<std::string, Tensor> known = graph.initializers;
  for (const Node& node : graph.nodes) {
    const Operator* const op = find_operator(node.op);
    if (op == nullptr || (op->inputs.starts_with('|') && node.fused.empty())) {
      unsupported.insert(node.op);
      continue;
    }
    for (std::size_t i = op->outputs; i < node.outputs.size(); ++i) {
      if (!node.outputs[i].empty()) unsupported.insert(fmt::format("{} with its output number {}", node.op, i + 1));
    }
    const Function function = build_node(node, graph.opset, unsupported);
    if (node.op == "Constant" && unsupported.empty()) known[node.outputs[0]] = function({}).values()[0];
    if (node.op == "Dropout" && node.inputs.size() == 3 && is_set(node.inputs[2], known)) {
      unsupported.insert("Dropout with training_mode=1");
    }
  }
  if (!unsupported.empty()) fail("it needs what is not supported: {}", fmt::join(unsupported, "; "));
}

}  // namespace voxgrad::onnx_bridge
