#include <fmt/format.h>

#include <algorithm>
#include <ostream>
#include <voxgrad/tensor.hpp>

namespace voxgrad {
namespace {

constexpr std::int64_t most_in_full = 1000;  // elements
constexpr std::int64_t gap = -1;             // stands for the positions that are left out

class Printer {
 public:
  explicit Printer(const Tensor& tensor) : tensor_(tensor), index_(tensor.dim()) {}

  std::string text() {
    block(0);  // only to find the width of the columns
    return block(0);
  }

 private:
  Shape shown(std::int64_t axis) const {
    const std::int64_t size = tensor_.size(axis);
    const std::int64_t ends = axis >= tensor_.dim() - 2 ? 3 : 1;
    const bool shortened = tensor_.numel() > most_in_full && size > 2 * ends;
    Shape positions;
    for (std::int64_t i = 0; i < size; ++i) {
      positions.push_back(shortened && i == ends ? gap : i);
      if (positions.back() == gap) i = size - ends - 1;
    }
    return positions;
  }

  std::string element() {
    const double value = tensor_.at(index_);
    std::string cell = is_floating_point(tensor_.dtype()) ? fmt::format("{:.5g}", value) : fmt::format("{:.0f}", value);
    if (tensor_.dtype() == DType::Bool) cell = value != 0 ? "true" : "false";
    width_ = std::max(width_, cell.size());
    return fmt::format("{:>{}}", cell, width_);
  }

  std::string block(std::int64_t axis) {
    if (axis == tensor_.dim()) return element();
    const std::int64_t inner_axes = tensor_.dim() - 1 - axis;
    const std::string separator =
        inner_axes == 0 ? ", " : fmt::format(",{}{:{}}", inner_axes == 1 ? "\n" : "\n\n", "", axis + 1);
    std::string text = "[";
    for (const std::int64_t position : shown(axis)) {
      if (position != 0) text += separator;
      index_[axis] = position;
      text += position == gap ? "..." : block(axis + 1);
    }
    return text + "]";
  }

  const Tensor& tensor_;
  Shape index_;
  std::size_t width_ = 0;
};

}  // namespace

std::ostream& operator<<(std::ostream& out, const Tensor& tensor) {
  if (!tensor.defined()) return out << "undefined";
  return out << (tensor.numel() == 0 ? "[]" : Printer(tensor).text()) << "  " << to_string(tensor.shape()) << ' '
             << to_string(tensor.dtype());
}

}  // namespace voxgrad
