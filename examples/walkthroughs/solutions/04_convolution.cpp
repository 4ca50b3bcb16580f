// Solutions to the questions and the exercise of docs/walkthroughs/04_convolution.md.
#include "../checks/04_convolution.hpp"

// Output n reads the middle value n + j through second[j], and that one reads the input n + j + k through first[k].
// So the product of the two weights belongs at place j + k of the merged kernel, once for each channel in the middle.
vg::Tensor merge(const vg::Tensor& first, const vg::Tensor& second) {
  const vg::Shape shape = {second.size(0), first.size(1), first.size(2) + second.size(2) - 1};
  Numbers values(shape[0] * shape[1] * shape[2]);
  for (std::int64_t o = 0; o < shape[0]; ++o) {
    for (std::int64_t i = 0; i < shape[1]; ++i) {
      for (std::int64_t middle = 0; middle < first.size(0); ++middle) {
        for (std::int64_t j = 0; j < second.size(2); ++j) {
          for (std::int64_t k = 0; k < first.size(2); ++k) {
            values[(o * shape[1] + i) * shape[2] + j + k] += second.at({o, middle, j}) * first.at({middle, i, k});
          }
        }
      }
    }
  }
  return vg::tensor(values, shape);
}

// The tempting mistake is to convolve the first kernel with the second, as if it were an input. That pairs k with
// k - j, where k + j is wanted, so the second kernel comes out reversed.
vg::Tensor convolve_the_kernels(const vg::Tensor& first, const vg::Tensor& second) {
  const vg::Tensor as_input = first.transpose(0, 1).unsqueeze(2).unsqueeze(2);
  const vg::ConvOptions full = {.padding = {0, 0, second.size(2) - 1}};
  return vg::conv3d(as_input, second.unsqueeze(2).unsqueeze(2), {}, full).squeeze(2).squeeze(2).transpose(0, 1);
}

int main() {
  // The kernel spans 2 * (3 - 1) + 1 = 5 voxels, so each size is (size + 2 - 5) / 2 + 1, rounded down.
  question_1({2, 4, 4, 4, 9});
  // With padding 1, the kernel's first weight lies on the left neighbour.
  question_2({1, 0, 0});
  exercise(check_merge, merge);
  mistake(check_merge, convolve_the_kernels);
  return failures;
}
