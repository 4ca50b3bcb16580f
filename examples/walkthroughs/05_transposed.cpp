// Transposed convolution: the input gradient as a layer. The page is docs/walkthroughs/05_transposed.md.
#include <voxgrad/conv.hpp>
#include <voxgrad/interpolate.hpp>
#include <voxgrad/reduce.hpp>
#include <voxgrad/tape.hpp>
#include <voxgrad/winograd.hpp>

#include "conv_matrix.hpp"
#include "lesson.hpp"

void stamps() {
  heading("Stamps");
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
       "05_matrices.png");
}

void sizes() {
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
  save(vg::plot_grid({{count(2), count(3), count(4)}}), "05_overlaps.png");

  const vg::Tensor uneven = vg::tensor({1, 2, 3, 4}, {1, 1, 1, 2, 2});
  const vg::Tensor resized = vg::conv3d(vg::interpolate(flat, {.scale_factor = {1, 2, 2}}), uneven);
  const auto draw = [](const vg::Tensor& image, const std::string& title) {
    return vg::plot_heatmap(image, {.title = title, .limits = {{0, 5}}, .size = 30 * image.size(-1)});
  };
  save(vg::plot_grid({{draw(doubled(uneven), "transposed convolution"), draw(resized, "resize, then convolve")}}),
       "05_resize.png");
}

void exercises() {
  heading("Exercises");
  const Numbers shape = {};  // 1. five numbers
  const vg::Tensor x = vg::zeros({1, 6, 3, 4, 5});
  check(1, shape,
        numbers(vg::conv_transpose3d(x, vg::zeros({6, 2, 4, 4, 4}), {}, {.stride = 3, .padding = 1}).shape()));

  const vg::Tensor w = {};  // 2. row({...})
  const vg::ConvOptions options = {.stride = {1, 1, 2}, .padding = {0, 0, 1}};
  const vg::Tensor filled = w.defined() ? vg::conv_transpose3d(row({2, 4, 8}), w, {}, options) : vg::Tensor();
  check(2, numbers(filled), {2, 3, 4, 6, 8});

  const Numbers least_and_most = {};  // 3. two numbers
  const vg::Tensor counts =
      vg::conv_transpose3d(vg::ones({1, 1, 4, 4, 4}), vg::ones({1, 1, 3, 3, 3}), {}, {.stride = 2});
  check(3, least_and_most, {vg::min(counts).item(), vg::max(counts).item()});
}

int main() {
  vg::set_winograd_enabled(false);  // keeps whole numbers exactly whole; walkthrough 10 says why
  stamps();
  sizes();
  checkerboards();
  exercises();
}
