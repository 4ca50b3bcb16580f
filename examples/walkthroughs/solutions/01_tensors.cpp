// Solutions to the questions and the exercise of docs/walkthroughs/01_tensors.md.
#include "../checks/01_tensors.hpp"

// Moving to the next window along an axis skips `step` elements of x, and moving inside a window skips one. So each
// stride of x is used twice. The windows overlap in memory, and nothing is copied.
vg::Tensor windows(const vg::Tensor& x, std::int64_t size, std::int64_t step) {
  vg::Shape shape;
  vg::Shape strides;
  for (std::int64_t axis = 0; axis < x.dim(); ++axis) {
    shape.push_back((x.size(axis) - size) / step + 1);
    strides.push_back(step * x.strides()[axis]);
  }
  for (std::int64_t axis = 0; axis < x.dim(); ++axis) {
    shape.push_back(size);
    strides.push_back(x.strides()[axis]);
  }
  return view_of(x, shape, strides);
}

// The tempting mistake is to work the strides out from the shape, which is right only for a contiguous tensor.
vg::Tensor windows_from_the_shape(const vg::Tensor& x, std::int64_t size, std::int64_t step) {
  return windows(view_of(x, x.shape(), vg::zeros(x.shape()).strides()), size, step);
}

int main() {
  // The strides start as (12, 4, 1). Each axis takes its stride along to its new place.
  question_1({1, 12, 4});
  // From one corner to the next is two rows down, which is 2 * 4 elements, or three columns across.
  question_2({8, 3});
  exercise(check_windows, windows);
  mistake(check_windows, windows_from_the_shape);
  return failures;
}
