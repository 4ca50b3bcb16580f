// A graph that is ready to run: a list of steps, over values that are numbered.
#pragma once
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "operators/operator.hpp"

namespace voxgrad::onnx_bridge {

/// The function of a node whose operator is known. What it has that is not supported is added to `unsupported`.
Function build_node(const Node& node, std::int64_t opset, std::set<std::string>& unsupported);

/// The module of the node's weight, such as "encoder.0.conv". Empty if it has none.
std::string module_of(const Node& node, const Graph& graph, const std::set<std::string>& constants);

using HookedNodes = std::multimap<std::string, Module*>;

/// Each value is dropped after the last step that reads it. The steps that depend only on `constants` and on the shapes
/// of the inputs are folded: they run once, and again only when those shapes change.
class Program {
 public:
  Program(const Graph& graph, const std::set<std::string>& constants);

  /// Several threads may call it at once. A step's result passes through the forward hooks of the modules that `hooked`
  /// has for its node.
  std::vector<Tensor> run(const std::vector<Tensor>& inputs, bool is_training, const HookedNodes& hooked);

  std::size_t size() const { return steps_.size(); }
  double weight_bytes() const;

 private:
  using Ids = std::vector<std::size_t>;  // of values. Number 0 is always undefined

  struct Step {
    std::string node = {};
    std::string op = {};
    std::string scope = {};  ///< for profiles and summaries: the module of its weight, or else the node's name
    Function function = {};
    Ids inputs = {};
    Ids outputs = {};
    Ids last_reads = {};
    bool folds = false;
    bool is_deferrable = false;
  };

  struct Folded {
    std::vector<Shape> key;      ///< the inputs' shapes and dtypes
    std::vector<Tensor> values;  ///< the initializers, and the folded values that other steps read
  };

  void find_folding_steps(const Graph& graph, std::vector<bool> is_fixed);
  void find_last_reads();
  void run_step(const Step& step, std::vector<Tensor>& values, bool is_training) const;

  std::vector<Tensor> initializers_;  // one place for each value
  std::vector<Step> steps_;
  Ids inputs_;
  Ids outputs_;
  std::vector<bool> is_kept_;  // the folded values that outlive their call

  std::mutex mutex_;
  std::shared_ptr<const Folded> folded_;
};

}  // namespace voxgrad::onnx_bridge
