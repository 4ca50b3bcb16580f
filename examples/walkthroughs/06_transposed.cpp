// Transposed convolution: the input gradient as a layer. The page is docs/walkthroughs/06_transposed.md.
#include <voxgrad/conv.hpp>
#include <voxgrad/interpolate.hpp>
#include <voxgrad/tape.hpp>
#include <voxgrad/winograd.hpp>

#include "checks/06_transposed.hpp"
#include "common/conv_matrix.hpp"
#include "common/lesson.hpp"

void both_ways() {
  heading("The same numbers in two ways");
  const vg::Tensor small = row({2, -1, 1});
  const vg::Tensor w = row({1, 2, 3});
  const vg::ConvOptions options = {.stride = {1, 1, 2}};
  show("transposed", vg::conv_transpose3d(small, w, {}, options));

  const vg::Tensor large = vg::zeros({1, 1, 1, 1, 7}).set_requires_grad();
  vg::Tape tape;
  tape.backward(vg::conv3d(large, w, {}, options), /*dy=*/small);
  show("input gradient", large.grad());

  const auto down = [&](const vg::Tensor& x) { return vg::conv3d(x, w, {}, options); };
  const auto up = [&](const vg::Tensor& x) { return vg::conv_transpose3d(x, w, {}, options); };
  save(vg::plot_grid({{draw_matrix(down, 7, {.title = "conv3d", .x_label = "input", .y_label = "output"}),
                       draw_matrix(up, 3, {.title = "conv_transpose3d", .x_label = "input", .y_label = "output"})}}),
       "06_matrices.png");
}

void sizes() {
  heading("Padding");
  const auto grow = [](std::int64_t output_padding) {
    const vg::ConvOptions options = {
        .stride = {1, 1, 2}, .padding = {0, 0, 1}, .output_padding = {0, 0, output_padding}};
    return vg::conv_transpose3d(row({2, -1, 1}), row({1, 2, 3}), {}, options);
  };
  show("padding 1", grow(0));
  show("padding 1, output_padding 1", grow(1));

  heading("Sizes");
  const vg::Tensor w = vg::ones({1, 1, 3, 3, 3});
  const vg::Tensor small = vg::conv3d(vg::ones({1, 1, 7, 8, 8}), w, {}, {.stride = 2, .padding = 1});
  show("down", small.shape());
  show("up", vg::conv_transpose3d(small, w, {}, {.stride = 2, .padding = 1}).shape());
  const vg::ConvOptions exact = {.stride = 2, .padding = 1, .output_padding = {0, 1, 1}};
  show("up, with output_padding", vg::conv_transpose3d(small, w, {}, exact).shape());
}

void checkerboards() {
  heading("Checkerboards");
  show("kernel 3", vg::conv_transpose3d(row({1, 1, 1, 1}), row({1, 1, 1}), {}, {.stride = {1, 1, 2}}));
  show("kernel 4", vg::conv_transpose3d(row({1, 1, 1, 1}), row({1, 1, 1, 1}), {}, {.stride = {1, 1, 2}}));

  const vg::Tensor flat = vg::ones({1, 1, 1, 4, 4});
  const auto doubled = [&](const vg::Tensor& w) { return vg::conv_transpose3d(flat, w, {}, {.stride = {1, 2, 2}}); };
  const auto count = [&](std::int64_t k) {
    const vg::HeatmapOptions options = {
        .title = "kernel " + std::to_string(k), .limits = {{0, 4}}, .size = 21 * (6 + k)};
    return vg::plot_heatmap(doubled(vg::ones({1, 1, 1, k, k})), options);
  };
  save(vg::plot_grid({{count(2), count(3), count(4)}}), "06_overlaps.png");

  const vg::Tensor uneven = vg::tensor({1, 2, 3, 4}, {1, 1, 1, 2, 2});
  const vg::Tensor resized = vg::conv3d(vg::interpolate(flat, {.scale_factor = {1, 2, 2}}), uneven);
  const auto draw = [](const vg::Tensor& image, const std::string& title) {
    return vg::plot_heatmap(image, {.title = title, .limits = {{0, 5}}, .size = 30 * image.size(-1)});
  };
  save(vg::plot_grid({{draw(doubled(uneven), "transposed convolution"), draw(resized, "resize, then convolve")}}),
       "06_resize.png");
}

/// The exercise: the transposed convolution of x with w, from one ordinary convolution. Prepare a new input and a new
/// kernel, and end with: return numbers(vg::conv3d(row(input), row(kernel)));
Numbers transposed_by_convolution(const Numbers& x, const Numbers& w, int stride, int padding) {
  todo(x, w, stride, padding);
}

void exercises() {
  heading("Exercises");
  question_1({});  // five sizes
  question_2({});  // three weights
  exercise(check_transposed, transposed_by_convolution);
}

int main() {
  vg::set_winograd_enabled(false);  // keeps whole numbers exactly whole; lesson 13 says why
  both_ways();
  sizes();
  checkerboards();
  exercises();
}
