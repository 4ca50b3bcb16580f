// An ONNX operator is a row of a table. Its `build` reads a node's attributes once, when the model is loaded, and
// returns the function that runs the node on the library's ops.
#pragma once
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <set>
#include <string>
#include <string_view>
#include <vector>
#include <voxgrad/arguments.hpp>

#include "fail.hpp"
#include "file/graph.hpp"

namespace voxgrad::onnx_bridge {

/// What a node is run on.
struct Inputs {
  std::vector<Tensor> tensors = {};
  bool is_training = false;
  bool folds = false;  ///< the result is kept for later runs

  /// Undefined if the input is left out.
  const Tensor& operator[](std::size_t i) const;
  bool has(std::size_t i) const { return (*this)[i].defined(); }
  /// The values of a short list, such as a shape; none if it is left out.
  std::vector<double> numbers(std::size_t i) const;
  Shape integers(std::size_t i) const;
  std::int64_t integer(std::size_t i) const;
};

using Outputs = OneOrMany<Tensor>;
using Function = std::function<Outputs(const Inputs& in)>;

/// Reads a node's attributes. Those that are never asked for are refused, so none can be ignored by mistake.
class NodeReader {
 public:
  NodeReader(const Node& node, std::int64_t opset, std::set<std::string>& unsupported)
      : node_(node), opset_(opset), unsupported_(unsupported) {}

  const std::string& op() const { return node_.op; }
  std::int64_t opset() const { return opset_; }
  /// Whether the node may have the attributes of fused.hpp, which none in a file may.
  bool is_fused() const { return !node_.fused.empty(); }
  const std::optional<ChainLink>& link() const { return node_.link; }
  std::int64_t output_count() const { return std::ssize(node_.outputs); }
  bool has_input(std::size_t i) const { return i < node_.inputs.size() && !node_.inputs[i].empty(); }
  /// Whether anything reads output `i`.
  bool gives(std::size_t i) const { return i < node_.outputs.size() && !node_.outputs[i].empty(); }

  /// Null if the node lacks it.
  template <class T>
  const T* find(const std::string& name) {
    asked_.insert(name);
    const auto found = node_.attributes.find(name);
    if (found == node_.attributes.end()) return nullptr;
    if (!std::holds_alternative<T>(found->second)) fail("its attribute {} has the wrong type", name);
    return &std::get<T>(found->second);
  }
  template <class T>
  T required(const std::string& name) {
    const T* const value = find<T>(name);
    if (value == nullptr) fail("it lacks the attribute {}", name);
    return *value;
  }

  std::int64_t integer(const std::string& name, std::int64_t otherwise);
  double number(const std::string& name, double otherwise);
  bool flag(const std::string& name, bool otherwise = false);
  /// Empty if the node lacks it.
  Shape integers(const std::string& name);
  /// The same, for a list that newer opsets give as input 1 instead. Throws if the node has both.
  Shape integers_before_input(const std::string& name);
  /// One of `supported`, of which the first is the default.
  std::string choice(const std::string& name, std::initializer_list<std::string_view> supported);

  /// Notes that the operator is not supported with `what`, such as "mode=cubic". Loading goes on, to find the rest.
  void refuse(const std::string& what);
  void refuse_unread();

 private:
  const Node& node_;
  std::int64_t opset_;
  std::set<std::string>& unsupported_;
  std::set<std::string> asked_;
};

struct Operator {
  std::string_view name;
  /// A letter for each input, in lower case if it may be left out. A star makes any number of them. Those
  /// behind a bar are only for fused nodes, and an operator that starts with one is not ONNX's at all.
  ///   X  data, which may be a parameter     S  a setting, such as an axis, or a shape for the result
  ///   R  a running statistic                L  a tensor of which only the shape is looked at
  std::string_view inputs;
  Function (*build)(NodeReader& node);
  std::size_t outputs = 1;  ///< the most that are supported

  /// The letter of input `i`, in upper case.
  char role(std::size_t i) const;
  /// Throws unless a node in a file may have these inputs.
  void check_inputs(const Names& given) const;
};

/// Null if there is none.
const Operator* find_operator(std::string_view name);

// One table to a file.
std::vector<Operator> activation_operators();
std::vector<Operator> arithmetic_operators();
std::vector<Operator> attention_operators();
std::vector<Operator> convolution_operators();
std::vector<Operator> indexing_operators();
std::vector<Operator> matrix_operators();
std::vector<Operator> normalization_operators();
std::vector<Operator> pooling_operators();
std::vector<Operator> reduction_operators();
std::vector<Operator> resizing_operators();
std::vector<Operator> shape_operators();

/// The `build` of an operator that has no attributes, and is one function of its first input or of them all.
template <auto function>
Function plain(NodeReader& /*node*/) {
  if constexpr (std::is_invocable_v<decltype(function), const Inputs&>) {
    return function;
  } else {
    return [](const Inputs& in) { return function(in[0]); };
  }
}

/// `axis` as a number from 0 to rank - 1.
std::int64_t axis_in(std::int64_t axis, std::int64_t rank);
/// The same for a list, in which none may come twice.
Shape axes_in(Shape axes, std::int64_t rank);
/// The product of the sizes of axes `begin` to `end - 1`.
std::int64_t count_between(const Tensor& x, std::int64_t begin, std::int64_t end);
/// `values` as float64 if x is, since constants do not follow `Module::to`.
Tensor in_precision_of(const Tensor& x, const Tensor& values);
/// (1, ..., size, ..., 1): the shape that lines a list up with one axis.
Shape along(std::int64_t axis, std::int64_t rank, std::int64_t size = -1);
/// `shape`, with the size that x has on the same axis in the place of each 0.
Shape with_copied_sizes(Shape shape, const Tensor& x);

}  // namespace voxgrad::onnx_bridge
