// Convolution, from 1-D to 3-D. The page is docs/walkthroughs/04_convolution.md.
#include <voxgrad/arithmetic.hpp>
#include <voxgrad/conv.hpp>
#include <voxgrad/conv_layers.hpp>
#include <voxgrad/pooling.hpp>
#include <voxgrad/winograd.hpp>

#include "checks/04_convolution.hpp"
#include "common/conv_matrix.hpp"
#include "common/lesson.hpp"

void one_dimension() {
  heading("One dimension");
  const vg::Tensor x = row({1, 2, 0, 3, 1});
  const vg::Tensor w = row({1, 2, 3});
  show("y", vg::conv3d(x, w));

  heading("Padding, stride, dilation");
  const vg::ConvOptions padded = {.padding = {0, 0, 1}};  // along D, H, W
  const vg::ConvOptions strided = {.stride = {1, 1, 2}};
  const vg::ConvOptions dilated = {.dilation = {1, 1, 2}};
  show("padding 1", vg::conv3d(x, w, /*bias=*/{}, padded));
  show("stride 2", vg::conv3d(x, w, {}, strided));
  show("dilation 2", vg::conv3d(x, w, {}, dilated));

  const auto draw = [&](const std::string& title, const vg::ConvOptions& options) {
    const auto op = [&](const vg::Tensor& input) { return vg::conv3d(input, w, {}, options); };
    return draw_matrix(op, 5, {.title = title, .x_label = "input", .y_label = "output"});
  };
  save(vg::plot_grid(
           {{draw("plain", {}), draw("padding 1", padded)}, {draw("stride 2", strided), draw("dilation 2", dilated)}}),
       "04_matrices.png");
}

void more_dimensions() {
  heading("Two and three dimensions");
  const vg::Tensor image = vg::tensor({1, 2, 0, 0, 3, 1, 2, 1, 4}, {1, 1, 1, 3, 3});
  show("2-D", vg::conv3d(image, vg::tensor({1, 0, 0, 2}, {1, 1, 1, 2, 2})));

  const vg::Tensor cube = vg::ones({1, 1, 3, 3, 3});
  show("3-D", vg::conv3d(cube, cube, {}, {.padding = 1}));
}

/// (1, 1, 32, 32, 32): 1 inside a ball, and 0 outside.
vg::Tensor ball() {
  const vg::Tensor offsets = vg::arange(32) - 15.5;
  const vg::Tensor squares = offsets * offsets;
  const vg::Tensor distances = squares.reshape({1, 1, 32, 1, 1}) + squares.reshape({32, 1}) + squares;
  return (distances < 11 * 11).to(vg::DType::Float32);
}

void channels() {
  heading("Channels");
  vg::Tensor weight = vg::zeros({3, 1, 3, 3, 3});                 // outputs, inputs, D, H, W
  weight.select(0, 0).fill_(1.0 / 27);                            // the mean of the window
  weight.select(0, 1).copy_(vg::tensor({-1, 0, 1}) / 9);          // right minus left
  weight.select(0, 2).copy_(vg::tensor({-1, 0, 1}, {3, 1}) / 9);  // below minus above
  const vg::Tensor features = vg::conv3d(ball(), weight, {}, {.padding = 1});
  show("features", features.shape());
  save(vg::plot_feature_maps(features, {.title = "One ball through three kernels: the middle slice"}),
       "04_features.png");

  heading("Two input channels");
  const vg::Tensor x = vg::tensor({1, 2, 0, 3, 4, 1, 1, 0}, {1, 2, 1, 1, 4});
  const vg::Tensor w = vg::tensor({1, 2, 10, -1}, {1, 2, 1, 1, 2});
  show("two channels in, one out", vg::conv3d(x, w, /*bias=*/vg::tensor({100})));

  heading("A layer");
  vg::Conv3d layer(/*in_channels=*/3, /*out_channels=*/8, /*kernel_size=*/3, {.stride = 2, .padding = 1});
  show("weight", layer.weight.shape());
  show("output", layer(features).shape());
  std::cout << "parameters: " << layer.num_parameters() << '\n';
}

void pooling() {
  heading("Pooling");
  show("max pooling", vg::max_pool3d(row({1, 2, 0, 3, 1, 1}), /*kernel_size=*/{1, 1, 2}));
  show("average pooling", vg::avg_pool3d(row({1, 2, 0, 3, 1, 1}), {1, 1, 2}));
}

/// The exercise: one weight that does what `first` and then `second` do. All three are for 1-D convolutions, and have
/// the shape (outputs, inputs, kernel size).
vg::Tensor merge(const vg::Tensor& first, const vg::Tensor& second) {
  todo(first, second);  // Read with first.size(0) and first.at({o, i, k}). End with: return vg::tensor(values, shape);
}

void exercises() {
  heading("Exercises");
  question_1({});  // five sizes
  question_2({});  // three weights
  exercise(check_merge, merge);
}

int main() {
  vg::set_winograd_enabled(false);  // keeps whole numbers exactly whole; lesson 13 says why
  one_dimension();
  more_dimensions();
  channels();
  pooling();
  exercises();
}
