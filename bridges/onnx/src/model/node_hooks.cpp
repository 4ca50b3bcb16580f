#include "model/node_hooks.hpp"

#include <algorithm>

#include "module_call.hpp"

namespace voxgrad::onnx_bridge {

NodeHooks::NodeHooks(Graph graph, std::set<std::string> constants, Module& model)
    : graph_(std::move(graph)), constants_(std::move(constants)), holders_(model.named_modules()) {
  holders_.erase(holders_.begin());  // the model itself
}

std::vector<std::string> NodeHooks::node_names() const {
  std::vector<std::string> names(graph_.nodes.size());
  std::ranges::transform(graph_.nodes, names.begin(), &Node::name);
  return names;
}

Module& NodeHooks::node(const std::string& name) {
  const std::int64_t count = std::ranges::count(graph_.nodes, name, &Node::name);
  if (count != 1)
    fail("OnnxModel: expected one node called \"{}\", but there are {}; node_names() lists them", name, count);
  return nodes_[name];
}

HookedNodes NodeHooks::hooked() {
  HookedNodes found;
  for (const auto& [path, holder] : holders_) {
    if (!ModuleCall::has_forward_hooks(*holder)) continue;
    const std::size_t before = found.size();
    for (const Node& node : graph_.nodes) {
      if (module_of(node, graph_, constants_) == path) found.emplace(node.name, holder);
    }
    if (found.size() == before) {
      fail("OnnxModel: module {} has a forward hook, but no node takes its weight; put the hook on node(name)", path);
    }
  }
  for (auto& [name, module] : nodes_) {
    if (ModuleCall::has_forward_hooks(module)) found.emplace(name, &module);
  }
  return found;
}

Program& NodeHooks::unfused() {
  const std::lock_guard lock(mutex_);
  return unfused_ ? *unfused_ : unfused_.emplace(graph_, constants_);
}

}  // namespace voxgrad::onnx_bridge
