#include <ostream>
#include <voxgrad/shape.hpp>

namespace voxgrad {

std::string to_string(const Shape& shape) {
  std::string text = "(";
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (axis > 0) text += ", ";
    text += std::to_string(shape[axis]);
  }
  return text + ")";
}

std::string to_string(const Int3& value) { return to_string(Shape{value.d, value.h, value.w}); }

std::ostream& operator<<(std::ostream& out, const Int3& value) { return out << to_string(value); }

}  // namespace voxgrad
