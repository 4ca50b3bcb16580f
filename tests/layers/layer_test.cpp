#include <algorithm>
#include <cmath>
#include <voxgrad/voxgrad.hpp>

#include "support/expect.hpp"

namespace {

// ---- First weights

void expect_uniform_within(const vg::Tensor& values, double bound) {
  EXPECT_NEAR(vg::max(values).item(), 0.98 * bound, 0.0201 * bound);
  EXPECT_NEAR(vg::min(values).item(), -0.98 * bound, 0.0201 * bound);
}

TEST(Initialization, LayersStartAsPyTorchsDo) {
  vg::manual_seed(0);
  const vg::Conv3d conv(8, 400, 2, {.groups = 2});
  const vg::ConvTranspose3d transposed(4, 400, {1, 2, 2});
  const vg::Linear linear(9, 400);
  for (const vg::Tensor& values : conv.parameters()) expect_uniform_within(values, 1 / std::sqrt(4 * 8));
  for (const vg::Tensor& values : transposed.parameters()) expect_uniform_within(values, 1 / std::sqrt(400 * 4));
  for (const vg::Tensor& values : linear.parameters()) expect_uniform_within(values, 1.0 / 3);
  EXPECT_EQ(vg::PReLU().weight.item(), 0.25);
  EXPECT_TRUE(is_identical(vg::Bias(2).bias, vg::zeros({2})));
  EXPECT_TRUE(is_identical(vg::GroupNorm(1, 2).weight, vg::ones({2})));
}

TEST(Initialization, FanInCountsConnectedPairsOnly) {
  vg::manual_seed(0);
  const vg::Conv3d conv(4, 3, 10, {.connections = {"O O X", "X O X", "X O X", "X O X"}});
  expect_uniform_within(conv.weight.select(0, 0), 1 / std::sqrt(1000));
  expect_uniform_within(conv.weight.select(0, 1), 1 / std::sqrt(4000));
  EXPECT_TRUE(is_identical(conv.weight.select(0, 2), vg::zeros({4, 10, 10, 10})));
  EXPECT_EQ(conv.num_parameters(), 5 * 1000 + 3);
}

TEST(Initialization, AWeightLayoutOnlyReordersTheWeight) {
  vg::Generator a(3);
  vg::Generator b(3);
  const vg::ConnectionTable table = {"O X O", "X O O"};
  vg::ConvTranspose3d plain(2, 3, {1, 2, 4}, {.connections = table}, {.generator = &a});
  vg::ConvTranspose3d other(2, 3, {1, 2, 4}, {.connections = table, .weight_layout = "DHWOI"}, {.generator = &b});
  EXPECT_TRUE(other.weight.is_contiguous());
  EXPECT_TRUE(is_identical(other.weight, plain.weight.permute({2, 3, 4, 1, 0})));
  EXPECT_TRUE(is_identical(plain.weight.select(0, 0).select(0, 1), vg::zeros({1, 2, 4})));
  const vg::Tensor x = vg::randn({1, 2, 2, 2, 2});
  EXPECT_TRUE(is_close(other(x), plain(x)));
}

TEST(Initialization, KaimingAndXavier) {
  vg::manual_seed(0);
  const vg::Tensor w = vg::empty({64, 16, 5, 5});  // fans of 400 and 1600
  const auto deviation = [&] { return std::sqrt(vg::mean(w * w).item()); };
  vg::init::kaiming_uniform_(w);
  expect_uniform_within(w, std::sqrt(6.0 / 400));
  vg::init::xavier_uniform_(w, 2);
  expect_uniform_within(w, 2 * std::sqrt(6.0 / 2000));
  vg::init::kaiming_normal_(w, {.a = 0.5, .mode = vg::init::FanMode::FanOut});
  EXPECT_NEAR(deviation() / std::sqrt(2 / 1.25 / 1600), 1, 0.02);
  vg::init::xavier_normal_(w, vg::init::calculate_gain(vg::init::Nonlinearity::Tanh));
  EXPECT_NEAR(deviation() / (5.0 / 3 * std::sqrt(2.0 / 2000)), 1, 0.02);
  EXPECT_TRUE(throws([] { vg::init::kaiming_normal_(vg::empty({3})); }, {"kaiming_normal_", "(3)"}));
}

// ---- Layers

TEST(Layers, BadSettingsAreRefusedWhenTheLayerIsMade) {
  const vg::ConnectionTable table = vg::ConnectionTable::random(6, 16, 3);
  EXPECT_TRUE(throws([&] { vg::Conv3d(6, 32, 3, {.connections = table}); }, {"Conv3d", "6x32", "6x16"}));
  EXPECT_TRUE(throws([&] { vg::Conv2d(6, 32, 3, {.connections = table}); }, {"Conv2d", "6x32", "6x16"}));
  EXPECT_TRUE(throws([&] { vg::Conv3d(6, 16, 3, {.groups = 2, .connections = table}); }, {"groups"}));
  EXPECT_TRUE(throws([] { vg::Conv3d(6, 16, 3, {.groups = 3}); }, {"3 groups", "16"}));
  EXPECT_TRUE(throws([] { vg::Conv3d(0, 1, 3); }, {"in_channels", "0"}));
  EXPECT_TRUE(throws([] { vg::Conv3d(1, 1, 3, {.stride = 0}); }, {"stride"}));
  EXPECT_TRUE(throws([] { vg::Conv3d(1, 1, 3, {.weight_layout = "OIHW"}); }, {"weight_layout", "OIHW"}));
  EXPECT_TRUE(throws([] { vg::ConvTranspose3d(1, 1, 2, {.stride = 2, .output_padding = 2}); }, {"output_padding"}));
  EXPECT_TRUE(throws([] { vg::Linear(2, 3, {.dtype = vg::DType::Int32}); }, {"Linear", "int32"}));
  EXPECT_TRUE(throws([] { vg::GroupNorm(3, 4); }, {"3 groups", "4 channels"}));
  EXPECT_TRUE(throws([] { vg::BatchNorm3d(2, {.momentum = 2}); }, {"BatchNorm3d", "momentum"}));
  EXPECT_TRUE(throws([] { vg::Dropout3d(1.5); }, {"Dropout", "1.5"}));
  EXPECT_TRUE(throws([] { vg::UNet3d({.widths = {}}); }, {"UNet3d", "widths"}));
  EXPECT_TRUE(throws([] { vg::UNet3d({.widths = {4, 8}, .kernels = {3, 2}}); }, {"odd", "stage 1"}));
  EXPECT_TRUE(throws([] { vg::UNet3d({.widths = {4, 8}, .strides = {1}}); }, {"2 widths", "1"}));
}

TEST(Layers, BadInputsAreRefusedByName) {
  EXPECT_TRUE(throws(
      [] {
        vg::InstanceNorm3d(2)(vg::ones({1, 3, 2, 2, 2}));
      },
      {"InstanceNorm3d", "(N, 2, D, H, W)", "(1, 3, 2, 2, 2)"}));
  EXPECT_TRUE(throws([] { vg::BatchNorm3d(2)(vg::ones({1, 2, 2, 2})); }, {"BatchNorm3d", "(1, 2, 2, 2)"}));
  EXPECT_TRUE(throws(
      [] {
        vg::UNet3d({.widths = {2, 2, 2}})(vg::ones({1, 1, 8, 8, 6}));
      },
      {"multiples of (4, 4, 4)", "(1, 1, 8, 8, 6)"}));
}

TEST(Layers, ChannelDropoutDropsWholeChannels) {
  vg::manual_seed(0);
  for (const vg::Tensor& y :
       {vg::Dropout3d(0.75)(vg::ones({10, 100, 1, 2, 2})), vg::Dropout2d(0.75)(vg::ones({10, 100, 2, 2}))}) {
    const vg::Tensor totals = vg::sum(y.reshape({1000, 4}), 1);
    EXPECT_EQ(vg::sum((totals == 0) | (totals == 16)).item(), 1000);
    EXPECT_NEAR(vg::mean(totals == 0).item(), 0.75, 0.05);
  }
}

TEST(LayerNorm, NormalisesTheLastAxes) {
  vg::LayerNorm layer(2, {.eps = 0});
  vg::init::constant_(layer.bias, 10);
  EXPECT_TRUE(is_close(layer(vg::tensor({1, 3, 9, 5}, {2, 2})), vg::tensor({9, 11, 11, 9}, {2, 2})));
  EXPECT_EQ(vg::LayerNorm({2, 3}, {}, vg::no_bias).state_dict().at("weight").shape(), (vg::Shape{2, 3}));
  EXPECT_EQ(vg::LayerNorm(4, {.elementwise_affine = false}).num_parameters(), 0);
  EXPECT_TRUE(throws([&] { layer(vg::ones({2, 3})); }, {"layer_norm", "(2)", "(2, 3)"}));
}

}  // namespace
