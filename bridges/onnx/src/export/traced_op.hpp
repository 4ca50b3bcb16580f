// A built-in op is a row of a table. Its function writes the ONNX nodes that do what the op did.
#pragma once
#include <string>
#include <string_view>
#include <vector>

#include "export/builder.hpp"
#include "fail.hpp"
#include "op_settings.hpp"

namespace voxgrad::onnx_bridge {

using Calls = std::vector<const Call*>;

/// The shape that value `id` had in each call.
Sizes shape_in(const Calls& calls, std::int64_t id);

/// One op, as it ran in each call.
class TracedOp {
 public:
  /// `names` has those of the values so far.
  TracedOp(const Calls& calls, std::size_t index, const Names& names) : calls_(calls), index_(index), names_(names) {}

  const std::string& name() const { return op().name; }
  std::size_t input_count() const { return op().inputs.size(); }
  /// The name of input `i` in the graph, or "" if it is left out.
  std::string operator[](std::size_t i) const { return i < input_count() && id(i) >= 0 ? names_[id(i)] : ""; }
  bool has(std::size_t i) const { return !(*this)[i].empty(); }

  // Of an input
  DType dtype(std::size_t i) const { return calls_[0]->values.at(id(i)).dtype; }
  Sizes shape(std::size_t i) const { return shape_in(calls_, id(i)); }
  std::int64_t rank(std::size_t i) const { return std::ssize(shape(i)); }

  DType result_dtype() const { return calls_[0]->values[op().outputs[0]].dtype; }
  Sizes result_shape() const { return shape_in(calls_, op().outputs[0]); }

  /// The setting in each call.
  template <class T>
  std::vector<T> each(std::string_view setting) const {
    std::vector<T> values;
    for (const Call* call : calls_) {
      const T* const value = find_setting<T>(call->ops[index_].settings, setting);
      if (value == nullptr) fail("{} has recorded no setting {} of the type that its export reads", name(), setting);
      values.push_back(*value);
    }
    return values;
  }
  /// A setting that must be the same in all calls.
  template <class T = std::int64_t>
  T get(std::string_view setting) const {
    const std::vector<T> values = each<T>(setting);
    const auto differs = [&](const T& value) { return value != values[0] && values[0] == T(values[0]); };  // not NaN
    if (std::any_of(values.begin(), values.end(), differs)) throw CallsDisagree();
    return values[0];
  }
  /// A whole number that may differ.
  Size size(std::string_view setting) const { return {each<std::int64_t>(setting)}; }

 private:
  const Trace::Op& op() const { return calls_[0]->ops[index_]; }
  std::int64_t id(std::size_t i) const { return op().inputs.at(i); }

  const Calls& calls_;
  std::size_t index_;
  const Names& names_;
};

/// Input `i` in the dtype of the op's result, or in `dtype`.
std::string converted_input(const TracedOp& op, Builder& out, std::size_t i);
std::string converted_input(const TracedOp& op, Builder& out, std::size_t i, DType dtype);

/// `name`, reversed along `axes`.
std::string flipped(Builder& out, const std::string& name, const Shape& axes);
/// `onnx_op` is such as "ReduceMean".
std::string reduced(Builder& out, const char* onnx_op, const std::string& name, const Shape& axes, bool keeps_axes);
/// The numbers that the settings have for the last two or three axes, one setting after another.
Shape last_of(std::int64_t axes, std::initializer_list<Int3> settings);

struct Translation {
  std::string_view op;
  /// Returns the name of the result.
  std::function<std::string(const TracedOp& op, Builder& out)> write;
};

// One table to a file, in ops/.
std::vector<Translation> axis_translations();
std::vector<Translation> elementwise_translations();
std::vector<Translation> spatial_translations();
std::vector<Translation> weighted_translations();

}  // namespace voxgrad::onnx_bridge
