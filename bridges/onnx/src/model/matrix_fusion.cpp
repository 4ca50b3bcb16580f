// What an exporter makes of attention and of a linear layer is put together again. As in fusion.cpp, a merged node
// takes the place of the last of its parts.
#include <algorithm>
#include <cctype>

#include "model/loading.hpp"

namespace voxgrad::onnx_bridge {
namespace {

// Whether an Einsum's equation is `pattern`, such as "le,se->ls", but for its letters and for leading axes that all
// three terms share.
bool is_equation(const Node& node, std::string_view pattern) {
  std::string equation = std::get<std::string>(node.attributes.at("equation"));
  std::erase(equation, ' ');
  const std::size_t comma = equation.find(',');
  if (comma == std::string::npos || comma < 2) return false;
  const std::string leading = equation.substr(0, comma - 2);
  std::map<char, char> letters;  // from the pattern's to the equation's
  std::string expected = leading;
  for (const char c : pattern) {
    if (std::isalpha(c) != 0 && !letters.contains(c)) {
      const char own = expected.size() < equation.size() ? equation[expected.size()] : '.';
      if (own == '.' || expected.find(own) != std::string::npos) return false;
      letters[c] = own;
    }
    expected += std::isalpha(c) != 0 ? letters[c] : c;
    if (c == ',' || c == '>') expected += leading;
  }
  return expected == equation;
}

class MatrixFuser {
 public:
  explicit MatrixFuser(Graph& graph) : graph_(graph) {
    for (Node& node : graph.nodes) {
      for (const std::string& name : node.inputs) readers_[name].push_back(&node);
      makers_[node.outputs[0]] = &node;
    }
    for (const Port& output : graph.outputs) readers_[output.name].push_back(nullptr);
  }

  // The steps are those that `ExportedAttention` lists, and the inputs are in its order.
  void find_attention(Node& scores) {
    const bool is_einsum = scores.op == "Einsum" && scores.inputs.size() == 2 && is_equation(scores, "le,se->ls");
    if (scores.op != "MatMul" && !is_einsum) return;
    last_ = &scores;
    Node merged = {.op = "ExportedAttention", .inputs = {scores.inputs[0], scores.inputs[1], ""}};
    merged.attributes["turns_keys"] = std::int64_t{is_einsum};
    const bool divides = take("Div");
    merged.attributes["divides"] = std::int64_t{divides};
    merged.inputs.push_back(divides ? last_->inputs[1] : take_operand("Mul"));
    const Node* const before = makers_[scores.inputs[0]];  // a number that scales the query scales the scores
    if (merged.inputs.back().empty() && before != nullptr && before->op == "Mul" && is_number(before->inputs[1])) {
      merged.inputs = {before->inputs[0], scores.inputs[1], "", before->inputs[1]};
    }
    for (int i = 0; i < 2; ++i) merged.inputs.push_back(take_operand("Add"));
    if (take("Reshape")) {
      const std::int64_t allows_zero = integer(*last_, "allowzero", 0);
      merged.attributes["allowzero"] = allows_zero;
      merged.inputs.push_back(last_->inputs[1]);
      merged.inputs.push_back(take_operand("Add"));
      if (!take("Reshape") || integer(*last_, "allowzero", 0) != allows_zero) return;
      merged.inputs.push_back(last_->inputs[1]);
    }
    if (!take("Softmax")) return;
    const std::int64_t axis = integer(*last_, "axis", graph_.opset < 13 ? 1 : -1);
    if (graph_.opset < 13 && axis != -1) return;  // the older operator merges axes
    merged.attributes["axis"] = axis;
    if (take("Cast") && dtype_for(integer(*last_, "to", 0)) != DType::Float32) return;
    if (!take("MatMul") && !(take("Einsum") && last_->inputs.size() == 2 && is_equation(*last_, "ls,sv->lv"))) return;
    merged.attributes["has_einsum"] = std::int64_t{is_einsum || last_->op == "Einsum"};
    merged.inputs[2] = last_->inputs[1];
    merged.outputs = last_->outputs;
    merged.name = last_->name;
    *last_ = std::move(merged);
  }

  void find_linear(Node& product) {
    if (product.op != "MatMul") return;
    last_ = &product;
    const auto weight = graph_.initializers.find(product.inputs[1]);
    const auto bias = graph_.initializers.find(take_operand("Add"));
    if (weight == graph_.initializers.end() || bias == graph_.initializers.end() || weight->second.dim() != 2 ||
        bias->second.shape() != Shape{weight->second.size(1)} || bias->second.dtype() != weight->second.dtype()) {
      return;
    }
    *last_ = {.op = "Gemm",
              .inputs = {product.inputs[0], weight->first, bias->first},
              .outputs = last_->outputs,
              .name = product.name};
  }

 private:
  /// The only node that reads the last one's result, if there is one and it is an `op`.
  Node* next(std::string_view op) {
    const std::vector<Node*>& readers = readers_[last_->outputs[0]];
    const bool is_only = !last_->outputs[0].empty() && readers.size() == 1 && readers[0] != nullptr;
    return is_only && readers[0]->op == op ? readers[0] : nullptr;
  }

  /// Moves on to that node, if it reads the result as its first input.
  bool take(std::string_view op) {
    Node* const node = next(op);
    if (node == nullptr || node->inputs[0] != last_->outputs[0]) return false;
    last_ = node;
    return true;
  }

  /// The same for an operator whose two inputs may come in either order. Returns the other one, or "" for none.
  std::string take_operand(std::string_view op) {
    Node* const node = next(op);
    if (node == nullptr) return "";
    const bool is_first = node->inputs[0] == last_->outputs[0];
    last_ = node;
    return node->inputs[is_first ? 1 : 0];
  }

  bool is_number(const std::string& name) const {
    const auto found = graph_.initializers.find(name);
    return found != graph_.initializers.end() && found->second.dim() == 0;
  }

  static std::int64_t integer(const Node& node, const std::string& name, std::int64_t otherwise) {
    return node.attributes.contains(name) ? std::get<std::int64_t>(node.attributes.at(name)) : otherwise;
  }

  Graph& graph_;
  std::map<std::string, std::vector<Node*>> readers_;  // null stands for the caller, who reads the outputs
  std::map<std::string, const Node*> makers_;
  Node* last_ = nullptr;  // of the pattern so far
};

}  // namespace

void fuse_matrices(Graph& graph) {
  for (const auto pass : {&MatrixFuser::find_linear, &MatrixFuser::find_attention}) {
    MatrixFuser fuser(graph);
    for (Node& node : graph.nodes) (fuser.*pass)(node);
    remove_unused(graph);
  }
}

}  // namespace voxgrad::onnx_bridge
