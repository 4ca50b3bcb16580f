// Forward hooks on the nodes of a graph. A hook must see its node's own result, so while there is one the graph runs as
// the file has it, with no nodes merged.
#pragma once
#include <map>
#include <mutex>
#include <optional>

#include "model/program.hpp"

namespace voxgrad::onnx_bridge {

class NodeHooks {
 public:
  /// `graph` has not been fused, and `model` holds its weights.
  NodeHooks(Graph graph, std::set<std::string> constants, Module& model);

  std::vector<std::string> node_names() const;
  /// The module that stands for a node.
  Module& node(const std::string& name);

  /// The modules that have hooks now. Throws if one stands for no node, so that its hook would never be called.
  HookedNodes hooked();
  Program& unfused();

 private:
  Graph graph_;
  std::set<std::string> constants_;
  std::map<std::string, Module> nodes_;                   // those that have been asked for
  std::vector<std::pair<std::string, Module*>> holders_;  // the modules that hold the weights
  std::mutex mutex_;
  std::optional<Program> unfused_;
};

}  // namespace voxgrad::onnx_bridge
