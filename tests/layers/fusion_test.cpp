// What Sequential fuses and what prediction keeps between calls must not show in any result.
#include <sstream>
#include <voxgrad/voxgrad.hpp>

#include "support/expect.hpp"
#include "support/machine.hpp"

namespace {

/// The same layers, called one by one.
vg::Tensor unfused(vg::Sequential& net, vg::Tensor x) {
  for (vg::Module& layer : net) x = layer(x);
  return x;
}

std::string profile_of(const std::function<void()>& work) {
  const vg::Profiler profiler;
  work();
  std::ostringstream text;
  text << profiler;
  return text.str();
}

void randomise(vg::Module& net) {
  for (auto [name, values] : net.state_dict()) {
    if (name.ends_with("weight") || name.ends_with("bias") || name.ends_with("mean"))
      values.copy_(vg::randn(values.shape()) * 0.3);
    if (name.ends_with("var")) values.copy_(vg::rand(values.shape()) + 0.5);
  }
}

TEST(Fusion, ANormTakesTheReluAfterItWithTheSameGradientsAndHooks) {
  vg::Sequential net(vg::Conv3d(2, 8, 3), vg::BatchNorm3d(8), vg::ReLU(), vg::GroupNorm(2, 8), vg::LeakyReLU(0.2),
                     vg::InstanceNorm3d(8, {.affine = true}), vg::LeakyReLU(-0.5));
  randomise(net.to(vg::DType::Float64));
  const vg::Tensor x = vg::randn({2, 2, 5, 6, 7}, vg::DType::Float64);
  int hook_calls = 0;
  for (const vg::Tensor& parameter : net.parameters()) {
    parameter.register_hook([&](const vg::Tensor& gradient) { return ++hook_calls, gradient * 2; });
  }
  const auto results = [&](bool fused, std::size_t entries) {
    net.zero_grad();
    vg::Tape tape;
    std::vector<vg::Tensor> all = {fused ? net(x) : unfused(net, x)};
    EXPECT_EQ(tape.entries().size(), entries);
    tape.backward(vg::sum(all[0] * all[0]));
    for (const vg::Tensor& parameter : net.parameters()) all.push_back(parameter.grad());
    return all;
  };
  const std::vector<vg::Tensor> got = results(true, 4);
  const std::vector<vg::Tensor> want = results(false, 7);
  for (std::size_t i = 0; i < got.size(); ++i) EXPECT_TRUE(is_close(got[i], want[i], 1e-10));
  EXPECT_EQ(hook_calls, 2 * 8);
}

void expect_fused_to_the_bit(vg::Sequential net, const vg::Shape& shape) {
  randomise(net.eval());
  const vg::Tensor x = vg::randn(shape);
  for_each_simd_target([&] {
    for (int call = 0; call < 3; ++call) EXPECT_TRUE(is_identical(net(x), unfused(net, x)));
  });
  const std::string profile = profile_of([&] { net(x); });
  for (const char* op : {"batch_norm", "relu", "gelu", "silu"})
    EXPECT_EQ(profile.find(op), std::string::npos) << profile;
}

TEST(Fusion, APredictingConvolutionTakesABatchNormAndAnActivation) {
  const vg::ConvOptions table = {.padding = 1, .connections = vg::ConnectionTable::random(20, 5, 3)};
  expect_fused_to_the_bit(
      vg::Sequential(vg::Conv3d(1, 16, 7, {.stride = 2, .padding = 3}), vg::BatchNorm3d(16), vg::ReLU(),
                     vg::Conv3d(16, 20, 3, {.padding = 1}, vg::no_bias), vg::BatchNorm3d(20), vg::SiLU(),
                     vg::Conv3d(20, 20, 3, {.padding = 1, .groups = 20}), vg::GELU(), vg::Conv3d(20, 5, 3, table),
                     vg::BatchNorm3d(5, {.affine = false, .activation = vg::Activation::relu()}),
                     vg::ConvTranspose3d(5, 2, 4, {.stride = 2, .padding = 1}), vg::BatchNorm3d(2), vg::LeakyReLU()),
      {2, 1, 14, 16, 18});
  expect_fused_to_the_bit(vg::Sequential(vg::Conv2d(3, 16, 3, {.padding = 1}), vg::BatchNorm2d(16), vg::ReLU(),
                                         vg::ConvTranspose2d(16, 8, 2, {.stride = 2}), vg::GELU()),
                          {1, 3, 12, 17});
}

TEST(Fusion, LeavesSubclassesAndTrainingBatchNormsAlone) {
  struct Doubled : vg::ReLU {
    vg::Tensor forward(const vg::Tensor& x) override { return vg::relu(x) * 2; }
  };
  vg::Sequential net(vg::Conv3d(1, 4, 3), Doubled(), vg::InstanceNorm3d(4), Doubled(), vg::Conv3d(4, 4, 1),
                     vg::BatchNorm3d(4), vg::ReLU());
  const vg::Tensor x = vg::randn({2, 1, 5, 5, 5});
  EXPECT_TRUE(is_identical(net(x), unfused(net, x)));
  EXPECT_EQ(net.state_dict().at("5.num_batches_tracked").item(), 2);
}

TEST(Fusion, AnErrorStillNamesItsLayer) {
  vg::Sequential net(vg::Conv3d(1, 4, 3), vg::BatchNorm3d(5), vg::ReLU());
  net.eval();
  EXPECT_TRUE(throws([&] { net(vg::zeros({1, 1, 5, 5, 5})); }, {"BatchNorm3d", "in module 1"}));
  EXPECT_TRUE(throws([&] { net(vg::zeros({1, 2, 5, 5, 5})); }, {"conv3d", "in module 0"}));

  vg::Sequential planar(vg::Conv2d(1, 1, 5), vg::ReLU());
  EXPECT_TRUE(throws([&] { planar(vg::zeros({1, 1, 3, 3})); }, {"conv2d", "in module 0"}));
  vg::Sequential replaced;
  replaced.append(vg::Conv3d(1, 32, {1, 1, 2})).weight = vg::zeros({64, 1, 1, 1, 1});
  replaced.append(vg::ReLU());
  EXPECT_TRUE(throws([&] { replaced(vg::zeros({1, 1, 3, 3, 3})); }, {"64 output channels need a bias"}));
}

class KeptWeights : public testing::Test {
 protected:
  /// Predicts often enough for the weights to be kept, and compares with a weight that has never been seen.
  void expect_current(const vg::Tensor& weight) const {
    const vg::Tensor want = vg::conv3d(x, weight.clone(), {}, options);
    for (int call = 0; call < 3; ++call) EXPECT_TRUE(is_identical(vg::conv3d(x, weight, {}, options), want));
  }

  vg::ConvOptions options = {.padding = 1};
  vg::Conv3d conv = {16, 16, 3, options, vg::no_bias};
  vg::Tensor x = vg::randn({1, 16, 8, 8, 8});
};

TEST_F(KeptWeights, LastUntilTheWeightIsWrittenTo) {
  const auto kept_bytes = [&] {
    const std::int64_t before = vg::memory_stats().allocated;
    expect_current(conv.weight);
    return vg::memory_stats().allocated - before;
  };
  const std::int64_t bytes = kept_bytes();
  EXPECT_GE(bytes, conv.weight.numel() * 4);
  EXPECT_EQ(kept_bytes(), 0);

  vg::SGD sgd(conv.parameters(), {.lr = 1});
  conv.weight.set_grad(vg::ones_like(conv.weight));
  sgd.step();
  EXPECT_EQ(kept_bytes(), bytes);
  conv.load_state_dict({{"weight", vg::randn(conv.weight.shape())}});
  EXPECT_EQ(kept_bytes(), bytes);
  conv.weight.detach().select(0, 3).fill_(1);
  EXPECT_EQ(kept_bytes(), bytes);
}

TEST_F(KeptWeights, AreKeptUntransformedWhereTheTransformedOnesAreTooLarge) {
  x = vg::randn({1, 256, 12, 12, 12});
  const vg::Tensor weight = vg::randn({256, 256, 3, 3, 3});
  const std::int64_t before = vg::memory_stats().allocated;
  expect_current(weight);
  EXPECT_GE(vg::memory_stats().allocated - before, weight.numel() * 4);
  EXPECT_LE(vg::memory_stats().allocated - before, 32 << 20);
}

TEST_F(KeptWeights, AreNeverStaleAfterAWriteThroughAPointer) {
  expect_current(conv.weight);
  auto* const pointer = conv.weight.data<float>();
  expect_current(conv.weight);
  pointer[5] += 1;
  expect_current(conv.weight);

  std::vector<float> own = conv.weight.to_vector<float>();
  const vg::Tensor borrowed = vg::from_blob(own.data(), conv.weight.shape());
  expect_current(borrowed);
  own[7] += 1;
  expect_current(borrowed);
}

TEST_F(KeptWeights, ServeOnlyTheUseThatTheyWerePackedFor) {
  const vg::Tensor both = vg::randn({2, 16, 16, 3, 3, 3});
  for (const vg::Tensor& weight : {both.select(0, 0), both.select(0, 1), both.select(0, 1).transpose(0, 1)}) {
    expect_current(weight);
  }
  expect_current(conv.weight);
  options.flip = true;
  expect_current(conv.weight);
  for (const std::int64_t fan_in : {3, 4}) {
    options.connections = vg::ConnectionTable::random(16, 16, fan_in);
    expect_current(conv.weight);
  }
  x = vg::randn({1, 16, 3, 9, 5});
  expect_current(conv.weight);
  with_threads(1, [&] { expect_current(conv.weight); });
}

}  // namespace
