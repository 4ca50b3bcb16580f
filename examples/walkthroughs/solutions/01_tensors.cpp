// Solutions to the exercises of docs/walkthroughs/01_tensors.md.

#include "../lesson.hpp"

int main() {
  // The strides start as (12, 4, 1). Each axis takes its stride along to its new place.
  const Numbers strides = {1, 12, 4};
  check(1, strides, numbers(vg::zeros({2, 3, 4}).permute({2, 0, 1}).strides()));

  // Every second row and every third column: the strides are (8, 3).
  const vg::Tensor x = vg::arange(12, vg::DType::Float32).reshape({3, 4});
  const vg::Tensor corners = x.slice(0, 0, 3, 2).slice(1, 0, 4, 3);
  check(2, numbers(corners), {0, 3, 8, 11});

  // The next window starts one further on, and so does the next element of a window. The rows overlap in memory.
  std::vector<float> buffer = {1, 2, 0, 3, 1};
  const vg::Shape steps = {1, 1};
  const vg::Tensor windows = vg::from_blob(buffer.data(), {3, 3}, steps);
  check(3, numbers(windows), {1, 2, 0, 2, 0, 3, 0, 3, 1});
  return unsolved;
}
