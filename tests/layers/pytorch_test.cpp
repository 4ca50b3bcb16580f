// Every layer against PyTorch's, whose results tests/expected/layers.py has stored.
#include <voxgrad/voxgrad.hpp>

#include "support/expect.hpp"

namespace {

const vg::StateDict& expected() {
  static const vg::StateDict all = vg::load_safetensors(VOXGRAD_SOURCE_DIR "/tests/expected/layers.safetensors");
  return all;
}

vg::StateDict below(const std::string& prefix) {
  vg::StateDict part;
  for (const auto& [key, value] : expected()) {
    if (key.starts_with(prefix)) part[key.substr(prefix.size())] = value;
  }
  return part;
}

void expect_match(const std::string& name, vg::Module&& layer) {
  for (const vg::DType dtype : {vg::DType::Float32, vg::DType::Float64}) {
    SCOPED_TRACE(name + " in " + vg::to_string(dtype));
    const double tolerance = dtype == vg::DType::Float32 ? 5e-5 : 1e-7;
    const vg::StateDict want = below(name + "/");
    layer.to(dtype).train().load_state_dict(below(name + "/before/"));

    const vg::Tensor x = want.at("x").to(dtype).clone().set_requires_grad();
    vg::Tape tape;
    const vg::Tensor y = layer(x).clone();
    tape.backward(y, want.at("dy").to(dtype));
    EXPECT_EQ(y.dtype(), dtype);
    EXPECT_TRUE(is_close(y, want.at("y"), tolerance));
    EXPECT_TRUE(is_close(x.grad(), want.at("dx"), tolerance));
    EXPECT_TRUE(is_close(layer.eval()(x), want.at("eval"), tolerance));
    for (const auto& [key, value] : layer.named_parameters()) {
      EXPECT_TRUE(is_close(value.grad(), want.at("grad/" + key), tolerance)) << key;
    }
    for (const auto& [key, value] : layer.named_buffers()) {
      EXPECT_TRUE(is_close(value, want.at("after/" + key), tolerance)) << key;
    }
  }
}

TEST(MatchesPyTorch, Convolutions) {
  expect_match("Conv3d", vg::Conv3d(2, 4, {1, 2, 3}, {.stride = {1, 1, 2}, .padding = {0, 1, 1}, .groups = 2}));
  expect_match("ConvTranspose3d",
               vg::ConvTranspose3d(2, 1, 2, {.stride = 2, .padding = 1, .output_padding = {1, 0, 0}}));
  expect_match("Conv2d", vg::Conv2d(2, 3, {2, 3}, {.padding = {0, 1}, .dilation = {2, 1}}, vg::no_bias));
  expect_match("Conv2dWired", vg::Conv2d(2, 3, 3, {.connections = {"O X O", "X O O"}}));
  expect_match("ConvTranspose2d", vg::ConvTranspose2d(2, 1, 3, {.stride = {1, 2}, .padding = 1}));
}

TEST(MatchesPyTorch, LinearAndBias) {
  expect_match("Linear", vg::Linear(4, 2));
  expect_match("Bias", vg::Bias(2));
}

TEST(MatchesPyTorch, Norms) {
  expect_match("InstanceNorm3d", vg::InstanceNorm3d(2));
  expect_match("InstanceNorm2d", vg::InstanceNorm2d(2, {.eps = 0.1, .affine = true}));
  expect_match("GroupNorm", vg::GroupNorm(2, 4));
  expect_match("BatchNorm3d", vg::BatchNorm3d(2));
  expect_match("BatchNorm3dReLU", vg::Sequential(vg::BatchNorm3d(
                                      2, {.momentum = 0.3, .affine = false, .activation = vg::Activation::relu()})));
  expect_match("BatchNorm2d", vg::BatchNorm2d(2, {.track_running_stats = false}));
  expect_match("BatchNorm1d", vg::BatchNorm1d(4));
}

TEST(MatchesPyTorch, Activations) {
  expect_match("ReLU", vg::ReLU());
  expect_match("LeakyReLU", vg::LeakyReLU());
  expect_match("PReLU", vg::PReLU(4));
  expect_match("ELU", vg::ELU(0.5));
  expect_match("GELU", vg::GELU());
  expect_match("SiLU", vg::SiLU());
  expect_match("Sigmoid", vg::Sigmoid());
  expect_match("Tanh", vg::Tanh());
  expect_match("Softmax", vg::Softmax(1));
  expect_match("LogSoftmax", vg::LogSoftmax(0));
}

TEST(MatchesPyTorch, Pooling) {
  expect_match("MaxPool3d", vg::MaxPool3d(2, {.ceil_mode = true}));
  expect_match("AvgPool3d", vg::AvgPool3d(2, {.padding = 1}));
  expect_match("AdaptiveAvgPool3d", vg::AdaptiveAvgPool3d({1, 2, 3}));
  expect_match("AdaptiveMaxPool3d", vg::AdaptiveMaxPool3d(1));
  expect_match("MaxPool2d", vg::MaxPool2d(3, {.stride = 1}));
  expect_match("AvgPool2d", vg::AvgPool2d(2));
  expect_match("AdaptiveAvgPool2d", vg::AdaptiveAvgPool2d(2));
  expect_match("AdaptiveMaxPool2d", vg::AdaptiveMaxPool2d({2, 3}));
}

TEST(MatchesPyTorch, ChangesOfShape) {
  expect_match("Upsample", vg::Upsample({.scale_factor = 2, .mode = vg::InterpolateMode::Trilinear}));
  expect_match("Flatten", vg::Flatten());
  expect_match("Unflatten", vg::Unflatten(1, {-1, 2}));
  expect_match("Identity", vg::Identity());
}

TEST(MatchesPyTorch, UNetForThickSlices) {
  expect_match("UNet3d", vg::UNet3d({.widths = {2, 3}, .kernels = {{1, 3, 3}, 3}, .strides = {1, {1, 2, 2}}}));
}

}  // namespace
