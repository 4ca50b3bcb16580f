#include <cmath>
#include <voxgrad/voxgrad.hpp>

#include "support/expect.hpp"

namespace {

/// A volume that is one row, so that a 3-D convolution is a 1-D one.
vg::Tensor row(std::initializer_list<double> values) { return vg::tensor(values).reshape({1, 1, 1, 1, -1}); }

vg::Tensor leaf(const vg::Shape& shape) { return vg::randn(shape, vg::DType::Float64).set_requires_grad(true); }

TEST(Conv3d, ByHand) {
  const vg::Tensor x = row({1, 2, 3, 4}).set_requires_grad(true);
  const vg::Tensor weight = row({10, 1}).set_requires_grad(true);
  const vg::Tensor bias = vg::tensor({0.5}).set_requires_grad(true);
  vg::Tape tape;
  const vg::Tensor y = vg::conv3d(x, weight, bias);
  tape.backward(y, row({1, 0, -2}));
  EXPECT_TRUE(is_close(y, row({12.5, 23.5, 34.5})));
  EXPECT_TRUE(is_close(x.grad(), row({10, 1, -20, -2})));
  EXPECT_TRUE(is_close(weight.grad(), row({1 - 6, 2 - 8})));
  EXPECT_TRUE(is_close(bias.grad(), vg::tensor({-1})));
}

TEST(Conv3d, EachOptionByHand) {
  const auto conv = [](const vg::ConvOptions& options) {
    return vg::conv3d(row({1, 2, 3, 4, 5}), row({10, 1}), {}, options);
  };
  EXPECT_TRUE(is_close(conv({.stride = 2}), row({12, 34})));
  EXPECT_TRUE(is_close(conv({.dilation = 3}), row({14, 25})));
  EXPECT_TRUE(is_close(conv({.flip = true}), row({21, 32, 43, 54})));
  EXPECT_TRUE(is_close(conv({.stride = 2, .padding = {0, 0, 1}}), row({1, 23, 45})));
  EXPECT_TRUE(is_close(conv({.stride = 2, .padding = vg::Padding::same()}), row({12, 34, 50})));
  EXPECT_TRUE(is_close(conv({.padding = vg::Padding::sides({0, 0, 2}, 0)}), row({0, 1, 12, 23, 34, 45})));
}

TEST(ConvTranspose3d, EachVoxelStampsTheKernel) {
  const auto conv = [](const vg::ConvOptions& options) {
    return vg::conv_transpose3d(row({1, 2}), row({100, 10, 1}), {}, options);
  };
  EXPECT_TRUE(is_close(conv({}), row({100, 210, 21, 2})));
  EXPECT_TRUE(is_close(conv({.stride = {1, 1, 2}}), row({100, 10, 201, 20, 2})));
  EXPECT_TRUE(is_close(conv({.stride = {1, 1, 2}, .padding = vg::Padding::same()}), row({100, 10, 201, 20})));
  EXPECT_TRUE(
      is_close(conv({.stride = {1, 1, 2}, .padding = {0, 0, 1}, .output_padding = {0, 0, 1}}), row({10, 201, 20, 2})));
}

TEST(ConvTranspose3d, AStrideAboveTheKernelSkipsOutputs) {
  const vg::Tensor x = row({1, 1}).set_requires_grad(true);
  vg::Tape tape;
  const vg::Tensor y = vg::conv_transpose3d(x, row({2}), vg::tensor({1}), {.stride = 2});
  tape.backward(y, row({1.5, 0, 0.7}));
  EXPECT_TRUE(is_close(y, row({3, 1, 3})));
  EXPECT_TRUE(is_close(x.grad(), row({3, 1.4})));
}

TEST(ConvGeometry, GivesShapesWithoutComputing) {
  using vg::ConvGeometry;
  EXPECT_EQ(ConvGeometry::conv3d({1, 1, 11, 14, 5}, {2, 1, 3, 3, 3}, {.padding = 4}).output_shape(),
            (vg::Shape{1, 2, 17, 20, 11}));
  EXPECT_EQ(ConvGeometry::conv_transpose3d({1, 2, 6, 6, 6}, {2, 3, 4, 4, 4}, {.stride = 2}).output_shape(),
            (vg::Shape{1, 3, 14, 14, 14}));
  const auto huge = ConvGeometry::conv3d({8, 4096, 4096, 4096, 4}, {3, 3, 3, 4, 5},
                                         {.data_layout = "NDHWC", .weight_layout = "DHWIO"});
  EXPECT_EQ(huge.output_shape(), (vg::Shape{8, 4094, 4094, 4094, 5}));
}

TEST(Conv3d, BothKindsMatchFiniteDifferences) {
  const std::vector<vg::ConvOptions> settings = {
      {.stride = {2, 1, 3}, .padding = {1, 0, 1}, .dilation = {1, 2, 1}, .flip = true},
      {.stride = 2, .padding = vg::Padding::same(), .groups = 2},
      {.padding = 1, .connections = {"OX", "OO"}},
  };
  for (const vg::ConvOptions& options : settings) {
    for (const auto op : {vg::conv3d, vg::conv_transpose3d}) {
      const auto f = [&](const std::vector<vg::Tensor>& in) { return op(in[0], in[1], in[2], options); };
      EXPECT_TRUE(vg::gradcheck(f, {leaf({2, 2, 3, 4, 2}), leaf({2, 2 / options.groups, 3, 2, 2}), leaf({2, 1})}));
    }
  }
  const auto padded = [](const std::vector<vg::Tensor>& in) { return vg::conv3d(in[0], in[1], {}, {.padding = 4}); };
  EXPECT_TRUE(vg::gradcheck(padded, {leaf({1, 1, 2, 3, 1}), leaf({1, 1, 3, 3, 3})}));
}

TEST(Conv3d, LayoutsAndViewsChangeNothing) {
  const vg::Tensor x = vg::randn({2, 3, 4, 5, 6});
  const vg::Tensor weight = vg::randn({7, 3, 3, 2, 1}).set_requires_grad(true);
  const vg::Tensor dy = vg::randn({2, 7, 2, 4, 6});
  const auto run = [&](const std::function<vg::Tensor()>& forward) {
    weight.zero_grad();
    vg::Tape tape;
    const vg::Tensor y = forward();
    tape.backward(y, dy);
    return vg::cat({y.reshape({-1}), weight.grad().reshape({-1})}, 0).detach();
  };
  const vg::Tensor want = run([&] { return vg::conv3d(x, weight); });
  const vg::ConvOptions other = {.data_layout = "NDHWC", .weight_layout = "DHWIO"};
  EXPECT_TRUE(is_identical(want, run([&] {
                             return vg::conv3d(x.permute({0, 2, 3, 4, 1}), weight.permute({2, 3, 4, 1, 0}).contiguous(),
                                               {}, other)
                                 .permute({0, 4, 1, 2, 3});
                           })));
  EXPECT_TRUE(is_identical(
      want, run([&] { return vg::conv3d(x.channels_last(), weight.transpose(0, 3).contiguous().transpose(0, 3)); })));
}

TEST(Conv3d, UnconnectedTapsAreIgnoredAndGetNoGradient) {
  const vg::Tensor weight = vg::tensor({2, NAN, 3, 4}, {2, 2, 1, 1, 1}).set_requires_grad(true);
  const vg::Tensor x = vg::tensor({1, 10}, {1, 2, 1, 1, 1}).set_requires_grad(true);
  vg::Tape tape;
  const vg::Tensor y = vg::conv3d(x, weight, {}, {.connections = {"OO", "XO"}});
  tape.backward(vg::sum(y));
  EXPECT_EQ(y.to_vector<float>(), (std::vector<float>{2, 43}));
  EXPECT_EQ(x.grad().to_vector<float>(), (std::vector<float>{5, 4}));
  EXPECT_EQ(weight.grad().to_vector<float>(), (std::vector<float>{1, 0, 1, 10}));
}

TEST(Conv3d, AnEmptyBatchGivesZeroGradients) {
  for (const auto op : {vg::conv3d, vg::conv_transpose3d}) {
    const vg::Tensor x = vg::empty({0, 2, 4, 4, 4}).set_requires_grad(true);
    const vg::Tensor weight = vg::ones({2, 2, 3, 3, 3}).set_requires_grad(true);
    const vg::Tensor bias = vg::ones({2}).set_requires_grad(true);
    vg::Tape tape;
    const vg::Tensor y = op(x, weight, bias, {.padding = 1});
    tape.backward(vg::sum(y));
    EXPECT_EQ(y.shape(), x.shape());
    EXPECT_TRUE(is_identical(weight.grad(), vg::zeros_like(weight)));
    EXPECT_TRUE(is_identical(bias.grad(), vg::zeros_like(bias)));
  }
}

TEST(Conv3d, RefusesBadArgumentsByName) {
  const vg::Tensor x = vg::zeros({2, 2, 4, 4, 4});
  const vg::Tensor w = vg::zeros({8, 2, 3, 3, 3});
  const auto refused = [&](const vg::ConvOptions& options, const std::vector<std::string>& parts) {
    return throws([&] { vg::conv3d(x, w, {}, options); }, parts);
  };
  EXPECT_TRUE(throws(
      [&] {
        vg::conv3d(x, vg::zeros({8, 3, 3, 3, 3}));
      },
      {"conv3d: weight (8, 3, 3, 3, 3) takes 3 input channels, but input (2, 2, 4, 4, 4) has 2"}));
  EXPECT_TRUE(throws([&] { vg::conv3d(x.select(0, 0), w); }, {"conv3d", "5 axes", "(2, 4, 4, 4)"}));
  EXPECT_TRUE(throws([&] { vg::conv3d(x, w.to(vg::DType::Float64)); }, {"weight", "float32", "float64"}));
  EXPECT_TRUE(throws([&] { vg::conv3d(x.to(vg::DType::Int16), w); }, {"input", "int16"}));
  EXPECT_TRUE(throws([&] { vg::conv3d(x, w, vg::zeros({2, 4})); }, {"bias", "(8)", "(2, 4)"}));
  EXPECT_TRUE(refused({.stride = {1, 0, 1}}, {"stride", "(1, 0, 1)"}));
  EXPECT_TRUE(refused({.padding = -1}, {"padding", "-1"}));
  EXPECT_TRUE(refused({.dilation = {1, 2, 1}}, {"no output along H", "5 voxels"}));
  EXPECT_TRUE(refused({.stride = 2, .output_padding = 1}, {"output_padding", "transposed"}));
  EXPECT_TRUE(refused({.groups = 3}, {"8 output channels", "3 groups"}));
  EXPECT_TRUE(refused({.connections = vg::ConnectionTable::grouped(8, 2, 2)}, {"2x8", "8x2"}));
  EXPECT_TRUE(refused({.data_layout = "NHWC"}, {"data_layout", "NHWC"}));
  EXPECT_TRUE(refused({.weight_layout = "OOIHW"}, {"weight_layout", "OOIHW"}));
  EXPECT_TRUE(throws([&] { vg::conv_transpose3d(x, w.transpose(0, 1), {}, {.stride = 2, .output_padding = 2}); },
                     {"conv_transpose3d", "output_padding (2, 2, 2)", "below"}));
}

}  // namespace
