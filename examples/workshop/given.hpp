// The few small tools that the workshop gives you ready-made. The workshop's page is docs/workshop.md.
#pragma once
#include <stdexcept>
#include <string>
#include <vector>

using Shape = std::vector<int>;  ///< the size of each axis
using Index = std::vector<int>;  ///< a position along each axis

/// Marks a function that you have not written yet. Replace the call with your code.
[[noreturn]] inline void todo(const std::string& name) { throw std::logic_error(name + " is not written yet."); }

/// The number of elements in a tensor of this shape.
inline int count(const Shape& shape) {
  int product = 1;
  for (const int size : shape) product *= size;
  return product;
}

/// Calls `visit(index)` for every index of `shape` in reading order: (0, 0), (0, 1), ..., (1, 0), (1, 1), ...
template <class Visit>
void for_each_index(const Shape& shape, const Visit& visit) {
  Index index(shape.size(), 0);
  for (int left = count(shape); left > 0; --left) {
    visit(static_cast<const Index&>(index));
    // Counts up like an odometer: an axis that reaches its size goes back to 0 and carries to the one before it.
    for (int axis = static_cast<int>(shape.size()) - 1; axis >= 0 && ++index[axis] == shape[axis]; --axis) {
      index[axis] = 0;
    }
  }
}
