// Which of a graph's tensors are trained. `save_onnx` states it. Other files do not say, so there it is told from how
// the tensors are named and used.
#include <algorithm>

#include "model/loading.hpp"
#include "model/program.hpp"

namespace voxgrad::onnx_bridge {
namespace {

// PyTorch's newer exporter writes constants as initializers too, under names such as "val_12", "ones_like_2" and
// "scalar_tensor_default".
bool has_made_up_name(const Graph& graph, const std::string& name) {
  if (graph.roles.contains(name) || (name.find('.') != std::string::npos && !name.starts_with('/'))) return false;
  const std::size_t stem = name.find_last_not_of("0123456789");
  const bool is_numbered = stem == std::string::npos || (stem + 1 < name.size() && name[stem] == '_');
  return is_numbered || name.ends_with("_default") || name.find("_tensor") != std::string::npos;
}

/// The values through which a gradient comes back from the outputs.
std::set<std::string> values_with_gradients(const Graph& graph) {
  std::set<std::string> reached;
  for (const Port& output : graph.outputs) reached.insert(output.name);
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (std::ranges::none_of(node->outputs, [&](const std::string& name) { return reached.contains(name); })) continue;
    for (std::size_t i = 0; i < node->inputs.size(); ++i) {
      if (find_operator(node->op)->role(i) == 'X' && !node->inputs[i].empty()) reached.insert(node->inputs[i]);
    }
  }
  return reached;
}

/// Stands for one of the modules that the network had before it was exported. It holds weights, and is never called.
class Weights : public Module {};

/// Gives "encoder.0.weight" its place in a tree of modules, so that a state dict has the file's keys.
class Tree {
 public:
  explicit Tree(Module& root) : modules_{{"", &root}} {}

  void place(std::string name, const Tensor& tensor, bool is_parameter) {
    if (!is_free_path(name)) std::ranges::replace(name, '.', '_');
    while (!is_free_path(name)) name += '_';
    Module* owner = modules_[""];
    std::size_t start = 0;
    for (std::size_t dot = name.find('.'); dot != std::string::npos; dot = name.find('.', start = dot + 1)) {
      Module*& child = modules_[name.substr(0, dot)];
      if (child == nullptr) child = &owner->add(name.substr(start, dot - start), Weights());
      owner = child;
    }
    is_parameter ? owner->register_parameter(name.substr(start), tensor)
                 : owner->register_buffer(name.substr(start), tensor);
    tensors_.insert(name);
  }

 private:
  bool is_free_path(const std::string& name) const {
    constexpr std::int64_t deepest = 32;
    if (std::ranges::count(name, '.') > deepest || ("." + name + ".").find("..") != std::string::npos) return false;
    for (std::size_t dot = name.find('.'); dot != std::string::npos; dot = name.find('.', dot + 1)) {
      if (tensors_.contains(name.substr(0, dot))) return false;
    }
    return !tensors_.contains(name) && !modules_.contains(name);
  }

  std::map<std::string, Module*> modules_;
  std::set<std::string> tensors_;
};

}  // namespace

std::set<std::string> gather_constants(Graph& graph) {
  std::set<std::string> constants;
  for (const auto& [name, tensor] : graph.initializers) {
    if (tensor.dim() == 0 && has_made_up_name(graph, name)) constants.insert(name);
  }
  // PyTorch's older exporter stores equal parameters once, such as the first weights of norms, and gives the others
  // their names by Identity nodes. They must be apart to be trained.
  constexpr std::int64_t largest_copy = 4096;
  std::int64_t copies = 0;
  std::set<std::string> none;
  for (Node& node : graph.nodes) {
    const auto source = node.op == "Identity" ? graph.initializers.find(node.inputs[0]) : graph.initializers.end();
    const bool is_alias = source != graph.initializers.end();
    if (node.op == "Constant" || (is_alias && constants.contains(source->first))) {
      graph.initializers[node.outputs[0]] =
          is_alias ? source->second : build_node(node, graph.opset, none)({}).values()[0];
      constants.insert(std::exchange(node.outputs[0], ""));
    } else if (is_alias && source->second.numel() <= largest_copy && ++copies <= max_initializers) {
      graph.initializers[std::exchange(node.outputs[0], "")] = source->second.clone();
    } else if (node.op.ends_with("Normalization")) {  // one without weights gets ones and zeros
      for (std::size_t i = 1; i < std::min<std::size_t>(node.inputs.size(), 3) && !node.inputs[i].empty(); ++i) {
        if (has_made_up_name(graph, node.inputs[i]) && is_filled(graph, node.inputs[i], i == 1 ? 1 : 0)) {
          constants.insert(node.inputs[i]);
        }
      }
    }
  }
  remove_unused(graph);
  return constants;
}

void register_weights(Module& module, const Graph& graph, std::set<std::string>& constants) {
  const std::set<std::string> with_gradients = values_with_gradients(graph);
  std::set<std::string> statistics;
  for (const Node& node : graph.nodes) {
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      if (find_operator(node.op)->role(i) == 'R') statistics.insert(node.inputs[i]);
    }
  }

  Tree tree(module);
  std::set<std::string> placed;
  const auto place = [&](const std::string& name) {
    const auto found = graph.initializers.find(name);
    if (found == graph.initializers.end() || constants.contains(name) || !placed.insert(name).second) return;
    if (const auto role = graph.roles.find(name); role != graph.roles.end()) {
      tree.place(name, found->second, role->second == "parameter" && is_floating_point(found->second.dtype()));
    } else if (is_floating_point(found->second.dtype()) &&
               (statistics.contains(name) || with_gradients.contains(name))) {
      tree.place(name, found->second, /*is_parameter=*/!statistics.contains(name));
    } else {
      constants.insert(name);
    }
  };
  for (const Node& node : graph.nodes) std::ranges::for_each(node.inputs, place);
  for (const Port& output : graph.outputs) place(output.name);
}

}  // namespace voxgrad::onnx_bridge
