// Writes the nodes of a graph, for several calls of one network at once. They ran the same ops on inputs of different
// sizes, and the graph must serve them all.
#pragma once
#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "export/call.hpp"
#include "file/graph.hpp"

namespace voxgrad::onnx_bridge {

/// Thrown where one graph cannot serve all the calls.
struct CallsDisagree {};

/// A whole number, such as the length of an axis, as it was in each call.
struct Size {
  Shape each;

  bool is_fixed() const;
  /// Its one value. Throws `CallsDisagree` if it has several.
  std::int64_t fixed() const;
  auto operator<=>(const Size&) const = default;
};
using Sizes = std::vector<Size>;

/// The dtype that a value has inside a graph. Few operators take ONNX's narrow types, so those are widened.
constexpr DType carried_as(DType dtype) {
  if (dtype == DType::Bool || dtype == DType::Float64) return dtype;
  return is_floating_point(dtype) ? DType::Float32 : DType::Int32;
}

/// Each function that adds to the graph returns the name of the value that it made.
class Builder {
 public:
  using NodeAttributes = std::map<std::string, Attribute>;

  /// `reserved` are the names that it must not make up.
  Builder(Graph& graph, std::size_t call_count, std::set<std::string> reserved);

  /// The module that the next nodes are named after.
  void enter(const std::string& scope) { scope_ = scope; }

  std::string node(const std::string& op, Names inputs, NodeAttributes attributes = {});
  Names node_with_outputs(std::size_t count, const std::string& op, Names inputs, NodeAttributes attributes);

  std::string constant(const Tensor& value);
  std::string number(double value, DType dtype);
  /// A list. INT64_MAX and INT64_MIN stand for the ends of an axis.
  std::string integers(const Shape& values);
  std::string cast(const std::string& name, DType from, DType to);
  std::string unsqueeze(const std::string& name, std::int64_t axis);
  /// If `name` is another value with `axis` added, this gives that other value, and otherwise "".
  std::string without_axis(const std::string& name, std::int64_t axis) const;

  // sizes.cpp

  Size fixed_size(std::int64_t value) const { return {Shape(call_count_, value)}; }
  /// Lets later nodes take sizes from the shape of this value.
  void note_shape(const std::string& name, const Sizes& shape);
  /// A list, whose sizes the graph works out from the shapes so far unless they are fixed. Throws `CallsDisagree` if it
  /// cannot.
  std::string sizes(const Sizes& list);

 private:
  std::string length_of(const Size& axis);
  std::string formula_for(const Size& size);

  Graph& graph_;
  std::size_t call_count_;
  std::set<std::string> taken_;
  std::string scope_;
  std::map<Shape, std::string> lists_;
  std::map<std::pair<std::string, std::int64_t>, std::string> before_unsqueeze_;
  std::map<Size, std::pair<std::string, std::int64_t>> axes_;  // the latest value and axis that has each size
};

}  // namespace voxgrad::onnx_bridge
