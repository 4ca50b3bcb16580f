// A network's C++ hands its ops plain numbers, such as `skip.size(2)`, and a trace cannot see where they came from. But
// if such a number was 8, 16 and 9 in three calls, and so was an axis of an earlier value, then the graph can read it
// from that value's shape.
#include <algorithm>

#include "export/builder.hpp"

namespace voxgrad::onnx_bridge {
namespace {

/// (times * a + other_times * b + plus) / over, of the lengths a and b of two axes.
struct SizeFormula {
  std::int64_t times = 1;
  std::int64_t other_times = 0;
  std::int64_t plus = 0;
  std::int64_t over = 1;

  bool gives(const Size& size, const Size& a, const Size& b) const {
    for (std::size_t i = 0; i < size.each.size(); ++i) {
      if ((times * a.each[i] + other_times * b.each[i] + plus) / over != size.each[i]) return false;
    }
    return true;
  }
};

/// What may give `size` from one axis: an offset, a multiple, or a part that is rounded down or up.
std::vector<SizeFormula> formulas_of_one(const Size& size, const Size& a) {
  const std::int64_t wanted = size.each[0];
  const std::int64_t length = a.each[0];
  std::vector<SizeFormula> formulas = {{.plus = wanted - length}};
  if (length > 0 && wanted > 0) {
    const std::int64_t parts = std::max<std::int64_t>((length + wanted / 2) / wanted, 1);
    formulas.insert(formulas.end(), {{.times = wanted / length}, {.over = parts}, {.plus = parts - 1, .over = parts}});
  }
  return formulas;
}

/// And from two: a sum, a difference, and the halves of these, by which one value is cropped or padded to another.
constexpr SizeFormula formulas_of_two[] = {{1, 1}, {1, -1}, {1, -1, 0, 2}, {1, -1, 1, 2}, {1, 1, 0, 2}};

}  // namespace

bool Size::is_fixed() const { return std::ranges::count(each, each[0]) == std::ssize(each); }

std::int64_t Size::fixed() const {
  if (!is_fixed()) throw CallsDisagree();
  return each[0];
}

void Builder::note_shape(const std::string& name, const Sizes& shape) {
  for (std::int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    if (!shape[axis].is_fixed()) axes_[shape[axis]] = {name, axis};
  }
}

std::string Builder::length_of(const Size& axis) {
  const auto& [name, number] = axes_.at(axis);
  return node("Shape", {name}, {{"start", number}, {"end", number + 1}});
}

std::string Builder::formula_for(const Size& size) {
  const auto write = [&](const SizeFormula& formula, const Size& a, const Size& b) {
    std::string name = length_of(a);
    if (formula.times != 1) name = node("Mul", {name, integers({formula.times})});
    if (formula.other_times != 0) name = node(formula.other_times > 0 ? "Add" : "Sub", {name, length_of(b)});
    if (formula.plus != 0) name = node("Add", {name, integers({formula.plus})});
    return formula.over == 1 ? name : node("Div", {name, integers({formula.over})});
  };
  if (axes_.contains(size)) return length_of(size);
  for (const auto& [a, a_place] : axes_) {
    for (const SizeFormula& formula : formulas_of_one(size, a)) {
      if (formula.gives(size, a, a)) return write(formula, a, a);
    }
  }
  for (const SizeFormula& formula : formulas_of_two) {
    for (const auto& [a, a_place] : axes_) {
      for (const auto& [b, b_place] : axes_) {
        if (formula.gives(size, a, b)) return write(formula, a, b);
      }
    }
  }
  throw CallsDisagree();
}

std::string Builder::sizes(const Sizes& list) {
  Names parts;
  Shape fixed_run;
  for (const Size& size : list) {
    if (size.is_fixed()) {
      fixed_run.push_back(size.fixed());
      continue;
    }
    if (!fixed_run.empty()) parts.push_back(integers(std::exchange(fixed_run, {})));
    parts.push_back(formula_for(size));
  }
  if (!fixed_run.empty() || parts.empty()) parts.push_back(integers(fixed_run));
  return parts.size() == 1 ? parts[0] : node("Concat", parts, {{"axis", std::int64_t{0}}});
}

}  // namespace voxgrad::onnx_bridge
