#include "operators/operator.hpp"

#include <algorithm>
#include <cctype>
#include <map>

#include "layout.hpp"

namespace voxgrad::onnx_bridge {

const Tensor& Inputs::operator[](std::size_t i) const {
  static const Tensor left_out;
  return i < tensors.size() ? tensors[i] : left_out;
}

std::vector<double> Inputs::numbers(std::size_t i) const {
  constexpr std::int64_t longest = 4096;
  if (!has(i)) return {};
  if (tensors[i].dim() > 1 || tensors[i].numel() > longest) {
    fail("input {} must be a list of up to {} numbers, but has shape {}", i, longest, to_string(tensors[i].shape()));
  }
  return tensors[i].to_vector<double>();
}

Shape Inputs::integers(std::size_t i) const {
  if (has(i) && tensors[i].dtype() != DType::Int32) {
    fail("input {} must be whole numbers, but is {}", i, to_string(tensors[i].dtype()));
  }
  const std::vector<double> values = numbers(i);
  return {values.begin(), values.end()};
}

std::int64_t Inputs::integer(std::size_t i) const {
  const Shape values = integers(i);
  if (values.size() != 1) fail("input {} must be one number, but is {}", i, to_string(values));
  return values[0];
}

std::int64_t NodeReader::integer(const std::string& name, std::int64_t otherwise) {
  const auto* const value = find<std::int64_t>(name);
  return value != nullptr ? *value : otherwise;
}

double NodeReader::number(const std::string& name, double otherwise) {
  const auto* const value = find<double>(name);
  return value != nullptr ? *value : otherwise;
}

bool NodeReader::flag(const std::string& name, bool otherwise) { return integer(name, otherwise ? 1 : 0) != 0; }

Shape NodeReader::integers(const std::string& name) {
  const auto* const values = find<Shape>(name);
  return values != nullptr ? *values : Shape();
}

Shape NodeReader::integers_before_input(const std::string& name) {
  if (has_input(1) && find<Shape>(name) != nullptr) fail("it has {} both as an attribute and as an input", name);
  return integers(name);
}

std::string NodeReader::choice(const std::string& name, std::initializer_list<std::string_view> supported) {
  const auto* const value = find<std::string>(name);
  if (value == nullptr) return std::string(*supported.begin());
  if (std::ranges::count(supported, *value) == 0) refuse(name + "=" + *value);
  return *value;
}

void NodeReader::refuse(const std::string& what) { unsupported_.insert(op() + " with " + what); }

void NodeReader::refuse_unread() {
  for (const auto& [name, value] : node_.attributes) {
    if (!asked_.contains(name)) refuse("the attribute " + name);
  }
}

char Operator::role(std::size_t i) const {
  return inputs.ends_with('*') ? inputs[0] : static_cast<char>(std::toupper(inputs[i < inputs.find('|') ? i : i + 1]));
}

void Operator::check_inputs(const Names& given) const {
  const std::string letters = inputs.ends_with('*') ? std::string(std::max<std::size_t>(given.size(), 1), inputs[0])
                                                    : std::string(inputs.substr(0, inputs.find('|')));
  if (given.size() > letters.size()) fail("it takes at most {} inputs, but has {}", letters.size(), given.size());
  for (std::size_t i = 0; i < letters.size(); ++i) {
    if (std::isupper(letters[i]) != 0 && (i >= given.size() || given[i].empty())) fail("it lacks input {}", i);
  }
}

const Operator* find_operator(std::string_view name) {
  static const std::map<std::string_view, Operator> operators = [] {
    std::map<std::string_view, Operator> all;
    for (const auto table : {activation_operators, arithmetic_operators, attention_operators, convolution_operators,
                             indexing_operators, matrix_operators, normalization_operators, pooling_operators,
                             reduction_operators, resizing_operators, shape_operators}) {
      for (const Operator& row : table()) all.emplace(row.name, row);
    }
    return all;
  }();
  const auto found = operators.find(name);
  return found == operators.end() ? nullptr : &found->second;
}

std::int64_t axis_in(std::int64_t axis, std::int64_t rank) {
  if (axis < -rank || axis >= rank) fail("there is no axis {} among {}", axis, rank);
  return axis < 0 ? axis + rank : axis;
}

Shape axes_in(Shape axes, std::int64_t rank) {
  std::set<std::int64_t> seen;
  for (std::int64_t& axis : axes) {
    axis = axis_in(axis, rank);
    if (!seen.insert(axis).second) fail("axis {} is named twice", axis);
  }
  return axes;
}

std::int64_t count_between(const Tensor& x, std::int64_t begin, std::int64_t end) {
  return count_elements({x.shape().begin() + begin, x.shape().begin() + end});
}

Tensor in_precision_of(const Tensor& x, const Tensor& values) {
  return x.dtype() == DType::Float64 ? values.to(DType::Float64) : values;
}

Shape along(std::int64_t axis, std::int64_t rank, std::int64_t size) {
  Shape shape(rank, 1);
  shape[axis] = size;
  return shape;
}

}  // namespace voxgrad::onnx_bridge
