// The passes, in their order:
//
//   1. What an exporter took apart is put together again: GELU, SiLU and group norm.
//   2. As in a Sequential, a convolution takes in a batch norm and an activation, and a norm takes in a ReLU or a leaky
//      one. An instance norm may also take in a PReLU.
//   3. A convolution takes in a residual sum. Any other sum takes in the norms before it and the ReLU after it.
//   4. Chains of Concats are linked.
//   5. A norm or a Concat in front of a convolution is marked for `Deferral`, as is the first of two 1x1x1 ones.
//   6. A convolution takes in the zeros that a Pad puts around its input.
//
// A merged node takes the place of the last of its parts, so that all it reads comes before it.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "fused_conv.hpp"
#include "model/loading.hpp"

namespace voxgrad::onnx_bridge {
namespace {

class Fuser {
 public:
  explicit Fuser(Graph& graph) : graph_(graph) {
    for (Node& node : graph.nodes) {
      for (const std::string& name : node.inputs) readers_[name].push_back(&node);
      makers_[node.outputs[0]] = &node;
    }
    for (const Port& output : graph.outputs) readers_[output.name].push_back(nullptr);
  }

  // x (1 + erf(x / sqrt 2)) / 2, with the two products in either order.
  void find_gelu(Node& node) {
    if (node.op != "Div" || !is_number(node.inputs[1], std::numbers::sqrt2)) return;
    const std::string x = node.inputs[0];
    Node* const plus_one = after(after(&node, "Erf"), "Add");
    Node* const first = after(plus_one, "Mul");
    Node* const second = after(first, "Mul");
    if (second == nullptr || !is_number(other_input(*plus_one, *after(&node, "Erf")), 1)) return;
    const Names factors = {other_input(*first, *plus_one), other_input(*second, *first)};
    if ((factors[0] == x && is_number(factors[1], 0.5)) || (factors[1] == x && is_number(factors[0], 0.5))) {
      *second = {.op = "Gelu", .inputs = {x}, .outputs = second->outputs, .name = second->name};
    }
  }

  void find_silu(Node& node) {
    Node* const product = node.op == "Sigmoid" ? after(&node, "Mul") : nullptr;
    if (product == nullptr || other_input(*product, node) != node.inputs[0]) return;
    *product = {.op = "Swish", .inputs = node.inputs, .outputs = product->outputs, .name = product->name};
  }

  // See `build_reshaped_norm`.
  void find_group_norm(Node& node) {
    Node* const norm = node.op == "Reshape" ? after(&node, "InstanceNormalization") : nullptr;
    Node* last = after(norm, "Reshape");
    if (last == nullptr || norm->inputs[0] != node.outputs[0] || last->inputs[0] != norm->outputs[0] ||
        !is_filled(graph_, norm->inputs[1], 1) || !is_filled(graph_, norm->inputs[2], 0)) {
      return;
    }
    Node merged = {"GroupNorm", {node.inputs[0], node.inputs[1], last->inputs[1]}, {}, norm->attributes, norm->name};
    merged.attributes.insert(last->attributes.begin(), last->attributes.end());
    merged.attributes["groups"] = graph_.initializers[norm->inputs[1]].numel();
    for (const char* op : {"Mul", "Add"}) {
      Node* const next = after(last, op);
      const bool is_affine = next != nullptr && is_weight(other_input(*next, *last));
      merged.inputs.push_back(is_affine ? other_input(*next, *last) : "");
      if (is_affine) last = next;
    }
    merged.outputs = last->outputs;
    *last = std::move(merged);
  }

  void take_in_next(Node& node) {
    const bool is_convolution = convolves(node);
    if (!is_convolution && !node.fused.empty()) return;  // a norm takes in one activation
    Node* const next = is_convolution || normalizes(node) || node.op == "SumOfNorms" ? after(&node) : nullptr;
    if (next == nullptr || next->inputs[0] != node.outputs[0] || node.attributes.contains("activation")) return;

    if (std::ranges::count(node.outputs, "") + 1 != std::ssize(node.outputs) || next->outputs[0].empty()) return;

    const bool is_plain_curve =
        (next->op == "Gelu" && attribute_or<std::string>(*next, "approximate", "none") == "none") ||
        (next->op == "Swish" && attribute_or(*next, "alpha", 1.0) == 1);
    if (next->op == "Relu" || next->op == "LeakyRelu" || (is_convolution && is_plain_curve)) {
      node.attributes["activation"] = next->op;
      node.attributes["slope"] = next->op == "LeakyRelu" ? attribute_or(*next, "alpha", 0.01) : 0.0;
    } else if (node.op == "InstanceNormalization" && next->op == "PRelu" && node.inputs.size() == 3 &&
               next->inputs.size() == 2) {
      node.inputs.push_back(next->inputs[1]);
    } else if (is_convolution && next->op == "BatchNormalization" && node.fused.empty() &&
               attribute_or<std::int64_t>(*next, "training_mode", 0) == 0) {
      node.inputs.resize(3);
      node.inputs.insert(node.inputs.end(), next->inputs.begin() + 1, next->inputs.end());
      node.attributes.insert(next->attributes.begin(), next->attributes.end());
    } else {
      return;
    }
    node.fused.push_back(next->op);
    node.outputs = {next->outputs[0]};
    *next = std::exchange(node, {});
  }

  // The sum's other input becomes input 7 of the convolution.
  void take_in_sum(Node& node) {
    Node* const sum = convolves(node) && node.inputs.size() <= 7 ? after(&node, "Add") : nullptr;
    if (sum == nullptr || sum->outputs[0].empty() || makers_[other_input(*sum, node)] == nullptr) return;
    node.inputs.resize(7);
    node.inputs.push_back(other_input(*sum, node));
    node.fused.push_back(sum->op);
    node.outputs = sum->outputs;
    *sum = std::exchange(node, {});
  }

  void find_sum_of_norms(Node& node) {
    Node* const sum = normalizes(node) && node.fused.empty() && node.outputs.size() == 1 ? after(&node) : nullptr;
    if (sum == nullptr || (sum->op != "Add" && sum->op != "SumOfNorms")) return;
    node.is_deferrable = true;
    sum->op = "SumOfNorms";
  }

  void take_in_last_activation(Node& node) {
    if (node.op == "SumOfNorms") take_in_next(node);
  }

  // See operators/chained_concat.hpp. Nodes come in order, so a chain is met at its first.
  void mark_chain(Node& node) {
    if (!joins_channels(node) || node.link) return;
    std::vector<Node*> chain = {&node};
    while (true) {
      const std::string& last = chain.back()->outputs[0];
      const std::vector<Node*>& readers = readers_[last];
      const auto next = std::ranges::find_if(readers, [&](Node* reader) {
        return reader != nullptr && joins_channels(*reader) && reader->inputs[0] == last;
      });
      if (next == readers.end()) break;
      chain.push_back(*next);
    }
    for (std::int64_t i = 0; i < std::ssize(chain) && chain.size() > 1; ++i)
      chain[i]->link = {.extends = i > 0, .later = std::ssize(chain) - 1 - i};
  }

  void mark_deferrable(Node& node) {
    const Node* const next = after(&node);
    if (next == nullptr || !convolves(*next) || next->inputs[0] != node.outputs[0]) return;
    const bool has_residual = node.inputs.size() > 7;  // see `take_in_sum`
    const bool is_first_of_two = is_pointwise(node) && !has_residual && is_pointwise(*next);
    node.is_deferrable = normalizes(node) || node.op == "Concat" || is_first_of_two;
  }

  // The amounts become input 8 of the convolution. Exporters compute them, so they are only known when it runs.
  void take_in_pad(Node& node) {
    Node* const conv = node.op == "Pad" && node.inputs.size() <= 3 ? after(&node, "Conv") : nullptr;
    if (conv == nullptr || conv->inputs[0] != node.outputs[0]) return;
    const bool has_value = node.inputs.size() == 3 && !node.inputs[2].empty();
    if (attribute_or<std::string>(node, "mode", "constant") != "constant" ||
        (has_value && !is_filled(graph_, node.inputs[2], 0)))
      return;
    conv->inputs.resize(8);
    conv->inputs[0] = node.inputs[0];
    conv->inputs.push_back(node.inputs[1]);
    conv->fused.push_back(node.op);
  }

 private:
  static bool convolves(const Node& node) { return node.op == "Conv" || node.op == "ConvTranspose"; }
  static bool joins_channels(const Node& node) {
    return node.op == "Concat" && node.inputs.size() == 2 && attribute_or<std::int64_t>(node, "axis", 0) == 1;
  }
  static bool normalizes(const Node& node) {
    return node.op == "InstanceNormalization" || node.op == "BatchNormalization" || node.op == "GroupNormalization" ||
           node.op == "GroupNorm";
  }

  /// The only node that reads the result of `node`, if there is one and it is an `op`.
  Node* after(const Node* node, std::string_view op = {}) {
    if (node == nullptr || node->outputs[0].empty()) return nullptr;
    const std::vector<Node*>& readers = readers_[node->outputs[0]];
    return readers.size() == 1 && readers[0] != nullptr && (op.empty() || readers[0]->op == op) ? readers[0] : nullptr;
  }

  static std::string other_input(const Node& of_two, const Node& source) {
    return of_two.inputs[of_two.inputs[0] == source.outputs[0] ? 1 : 0];
  }

  template <class T>
  static T attribute_or(const Node& node, const std::string& name, T otherwise) {
    return node.attributes.contains(name) ? std::get<T>(node.attributes.at(name)) : otherwise;
  }

  bool is_number(const std::string& name, double number) const {
    const auto found = graph_.initializers.find(name);
    return found != graph_.initializers.end() && found->second.dim() == 0 &&
           std::abs(found->second.item() - number) < 1e-7;
  }

  bool is_pointwise(const Node& node) const {
    return node.op == "Conv" && graph_.initializers.contains(node.inputs[1]) &&
           is_1x1x1(graph_.initializers.at(node.inputs[1]));
  }

  /// An initializer, or one that has been given more axes.
  bool is_weight(const std::string& name, int hops = 4) {
    const Node* const maker = makers_[name];
    const bool is_view = maker != nullptr && (maker->op == "Unsqueeze" || maker->op == "Reshape");
    return is_view && hops > 0 ? is_weight(maker->inputs[0], hops - 1) : graph_.initializers.contains(name);
  }

  Graph& graph_;
  std::map<std::string, std::vector<Node*>> readers_;  // null stands for the caller, who reads the outputs
  std::map<std::string, const Node*> makers_;
};

}  // namespace

void fuse(Graph& graph) {
  for (const auto pass : {&Fuser::find_gelu, &Fuser::find_silu, &Fuser::find_group_norm, &Fuser::take_in_next,
                          &Fuser::take_in_sum, &Fuser::find_sum_of_norms, &Fuser::take_in_last_activation,
                          &Fuser::mark_chain, &Fuser::mark_deferrable, &Fuser::take_in_pad}) {
    Fuser fuser(graph);
    for (Node& node : graph.nodes) (fuser.*pass)(node);
    remove_unused(graph);
  }
}

}  // namespace voxgrad::onnx_bridge
