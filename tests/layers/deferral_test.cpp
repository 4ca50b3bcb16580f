// A norm, a cat or a ReLU that is left to a convolution must show in nothing but the memory.
#include <voxgrad/voxgrad.hpp>

#include "support/expect.hpp"

namespace {

/// While it lives, no layer is fused with another, since each has a forward hook.
class Unfused {
 public:
  explicit Unfused(vg::Module& net) {
    for (const auto& [name, module] : net.named_modules()) {
      removers_.push_back(
          module->register_forward_hook([](vg::Module&, const vg::Tensor&, const vg::Tensor& y) { return y; }));
    }
  }
  ~Unfused() {
    for (const auto& remove : removers_) remove();
  }
  Unfused(const Unfused&) = delete;
  Unfused& operator=(const Unfused&) = delete;

 private:
  std::vector<std::function<void()>> removers_;
};

using Job = std::function<std::vector<vg::Tensor>(vg::Module& net, const vg::Tensor& x)>;

vg::Tensor loss_of(const vg::Tensor& y) { return vg::sum(vg::sin(y)); }

std::vector<vg::Tensor> gradients(vg::Module& net, const vg::Tensor& images) {
  vg::Tensor x = images.clone().set_requires_grad(true);
  net.zero_grad();
  vg::Tape tape;
  tape.backward(loss_of(net(x)));
  std::vector<vg::Tensor> all = {x.grad()};
  for (const vg::Tensor& parameter : net.parameters()) all.push_back(parameter.grad());
  return all;
}

void expect_alike(vg::Module& net, const vg::Tensor& x, const Job& job) {
  const std::vector<vg::Tensor> got = job(net, x);
  const Unfused unfused(net);
  const std::vector<vg::Tensor> want = job(net, x);
  ASSERT_EQ(got.size(), want.size());
  for (std::size_t i = 0; i < got.size(); ++i) EXPECT_LT(relative_error(got[i], want[i]), 2e-5) << "result " << i;
}

template <class Conv>
vg::Sequential after_norm(std::int64_t channels, Conv conv) {
  vg::Sequential net(vg::GroupNorm(1, channels), vg::ReLU(), std::move(conv));
  for (vg::Tensor values : net[0].parameters()) values.copy_(vg::randn(values.shape()));
  return net;
}

void expect_same_bits(vg::Sequential net, const vg::Shape& shape) {
  SCOPED_TRACE(vg::to_string(shape));
  const vg::Tensor planar = vg::randn(shape) + 3;
  for (const vg::Tensor& x : {planar, planar.channels_last()}) {
    const vg::Tensor y = net(x);
    const std::vector<vg::Tensor> got = gradients(net, x);
    const Unfused unfused(net);
    EXPECT_TRUE(is_identical(y, net(x)));
    const std::vector<vg::Tensor> want = gradients(net, x);
    for (std::size_t i = 0; i < got.size(); ++i) EXPECT_LT(relative_error(got[i], want[i]), 1e-6) << "gradient " << i;
  }
}

TEST(Deferral, EveryKindOfConvolutionTakesANorm) {
  using vg::Conv3d;
  expect_same_bits(after_norm(16, Conv3d(16, 8, 3, {.padding = 1})), {2, 16, 13, 17, 19});
  expect_same_bits(after_norm(48, Conv3d(48, 80, 3, {.stride = {1, 2, 2}, .padding = 1})), {2, 48, 13, 12, 10});
  expect_same_bits(after_norm(32, Conv3d(32, 16, 3, {.padding = 1})), {1, 32, 17, 16, 19});  // x and dy trade places
  expect_same_bits(after_norm(32, vg::ConvTranspose3d(32, 16, 4, {.stride = 2, .padding = 1})), {1, 32, 17, 16, 19});
  expect_same_bits(after_norm(32, Conv3d(32, 32, 5, {.padding = 2, .groups = 32})), {1, 32, 17, 16, 19});
  expect_same_bits(after_norm(21, Conv3d(21, 2, 3, {.padding = 2, .dilation = 2})), {2, 21, 13, 17, 15});
  expect_same_bits(after_norm(5, Conv3d(5, 3, 3, {.padding = 1})), {2, 5, 18, 19, 40});
  expect_same_bits(after_norm(16, Conv3d(16, 4, 1)), {2, 16, 13, 17, 19});
  expect_same_bits(after_norm(16, Conv3d(16, 16, 2, {.stride = 2})), {2, 16, 14, 16, 20});
  expect_same_bits(after_norm(2, Conv3d(2, 16, 4, {.stride = 4})), {1, 2, 40, 40, 44});
  expect_same_bits(after_norm(20, Conv3d(20, 20, 5, {.padding = 2, .groups = 20})), {1, 20, 18, 18, 21});
  expect_same_bits(after_norm(16, Conv3d(16, 4, 1, {.connections = vg::ConnectionTable::random(16, 4, 5)})),
                   {2, 16, 13, 17, 19});
  expect_same_bits(after_norm(16, vg::ConvTranspose3d(16, 2, 2, {.stride = 2})), {2, 16, 13, 17, 19});
  expect_same_bits(after_norm(16, vg::Conv2d(16, 16, 3, {.padding = 1})), {2, 16, 61, 70});
}

/// The end of a ConvNeXt block.
vg::Sequential bottleneck(std::int64_t channels, std::int64_t hidden, std::int64_t results,
                          const vg::ConvOptions& last = {}) {
  return vg::Sequential(vg::GroupNorm(1, channels), vg::Conv3d(channels, hidden, 1), vg::GELU(),
                        vg::Conv3d(hidden, results, 1, last));
}

TEST(Deferral, OnePointwiseLayerTakesAnother) {
  expect_same_bits(bottleneck(32, 64, 32), {2, 32, 13, 17, 19});
  expect_same_bits(bottleneck(21, 150, 70), {1, 21, 13, 19, 29});
  expect_same_bits(vg::Sequential(vg::Conv2d(32, 64, 1), vg::ReLU(), vg::Conv2d(64, 32, 1)), {2, 32, 61, 70});
  // These are left to the second layer too, but it computes its input first.
  expect_same_bits(bottleneck(32, 64, 32, {.stride = 2}), {2, 32, 13, 17, 19});
  expect_same_bits(bottleneck(32, 64, 32, {.groups = 2}), {2, 32, 13, 17, 19});
  expect_same_bits(bottleneck(32, 64, 3), {2, 32, 13, 17, 19});
}

TEST(Deferral, AChainOfPointwiseLayersStoresEverySecondResult) {
  vg::Sequential net = bottleneck(32, 256, 32);
  net.append(vg::ReLU());
  net.append(vg::Conv3d(32, 256, 1));
  net.append(vg::SiLU());
  net.append(vg::Conv3d(256, 32, 1));
  const vg::Tensor x = vg::randn({1, 32, 24, 24, 24}).channels_last();
  const std::int64_t before = vg::memory_stats().allocated;
  vg::reset_peak_memory();
  const vg::Tensor y = net(x);
  EXPECT_LT(vg::memory_stats().peak - before, 8 * 4 * x.numel());
  const Unfused unfused(net);
  EXPECT_TRUE(is_identical(y, net(x)));
}

TEST(Deferral, KeepsOneVolumeForANormAndItsRelu) {
  vg::Sequential net(vg::Conv3d(1, 16, 1), vg::BatchNorm3d(16), vg::ReLU(), vg::Conv3d(16, 1, 1));
  const vg::Tensor x = vg::randn({1, 1, 32, 32, 32});
  const std::int64_t before = vg::memory_stats().allocated;
  const vg::Tape tape;
  const vg::Tensor y = net(x);
  EXPECT_LT(vg::memory_stats().allocated - before, 1.2 * 16 * 4 * x.numel());
}

TEST(Deferral, EveryKindOfConvolutionTakesTheReluAfterIt) {
  using vg::Conv3d;
  const auto expect_rectified = [](auto conv, const vg::Shape& shape) {
    expect_same_bits(vg::Sequential(std::move(conv), vg::ReLU()), shape);
  };
  expect_rectified(Conv3d(16, 32, 3, {.padding = 1}), {1, 16, 17, 16, 19});
  expect_rectified(Conv3d(5, 6, 3, {.padding = 1}), {2, 5, 18, 19, 40});
  expect_rectified(Conv3d(32, 32, 5, {.padding = 2, .groups = 32}), {1, 32, 17, 16, 19});
  expect_rectified(Conv3d(2, 40, 4, {.stride = 2}), {1, 2, 34, 34, 36});
  expect_rectified(vg::ConvTranspose3d(16, 4, 2, {.stride = 2}), {1, 16, 17, 16, 19});
  expect_rectified(vg::Conv2d(3, 16, 3, {.padding = 1}), {2, 3, 61, 70});
  expect_rectified(vg::Conv2d(3, 16, {61, 70}), {2, 3, 61, 70});  // too small a result to be fused
  for (const double slope : {0.2, -0.2})
    expect_same_bits(vg::Sequential(Conv3d(4, 32, 1), vg::LeakyReLU(slope)), {1, 4, 17, 16, 19});
  expect_same_bits(vg::Sequential(vg::GroupNorm(1, 32), Conv3d(32, 32, 1), vg::ReLU()), {1, 32, 17, 16, 19});
}

TEST(Deferral, NeverStoresWhatGoesIntoAReluButRecordsBothOps) {
  vg::Sequential net(vg::Conv3d(1, 16, 1), vg::ReLU());
  const vg::Tensor x = vg::randn({1, 1, 64, 64, 64});
  const std::int64_t before = vg::memory_stats().allocated;
  vg::reset_peak_memory();
  const vg::Tape tape;
  const vg::Tensor y = net(x);
  EXPECT_LT(vg::memory_stats().peak - before, 1.5 * 4 * y.numel());
  ASSERT_EQ(tape.entries().size(), 2);
  EXPECT_EQ(tape.entries()[0].scope + tape.entries()[0].name, "0conv3d");
  EXPECT_EQ(tape.entries()[1].scope + tape.entries()[1].name, "1relu");
}

std::vector<vg::Tensor> per_sample_gradients(vg::Module& net, const vg::Tensor& images) {
  vg::Tape tape;
  return tape.per_sample_grads(loss_of(net(images)), net.parameters());
}

std::vector<vg::Tensor> second_derivatives(vg::Module& net, const vg::Tensor& images) {
  vg::Tape tape;
  std::vector<vg::Tensor> squares;
  for (const vg::Tensor& gradient : tape.grad(loss_of(net(images)), net.parameters(), {.create_graph = true})) {
    squares.push_back(vg::sum(gradient * gradient));
  }
  return tape.grad(vg::sum(vg::stack(squares)), net.parameters());
}

TEST(Deferral, AReluInItsConvolutionHasTheSamePerSampleAndSecondDerivatives) {
  vg::Sequential net(vg::Conv3d(2, 16, 3), vg::ReLU(), vg::Conv3d(16, 16, 1), vg::LeakyReLU());
  const vg::Tensor x = vg::randn({2, 2, 19, 18, 21});
  expect_alike(net, x, per_sample_gradients);
  expect_alike(net, x, second_derivatives);
}

class DeferralInUNet : public testing::TestWithParam<std::int64_t> {
 protected:
  vg::UNet3d net{{.in_channels = 1, .classes = 2, .widths = {GetParam(), 4}}};
  vg::Tensor x = vg::randn({2, 1, 16, 256 / GetParam() / 2 * 2 + 2, 16});
};
INSTANTIATE_TEST_SUITE_P(ThinAndWide, DeferralInUNet, testing::Values(5, 16));

TEST_P(DeferralInUNet, GivesTheSameGradients) { expect_alike(net, x, gradients); }

TEST_P(DeferralInUNet, ShowsAWatcherTheRealGradients) {
  expect_alike(net, x, [](vg::Module& model, const vg::Tensor& images) {
    std::vector<vg::Tensor> seen;
    vg::Tape tape;
    tape.watch([&](const vg::TapeEntry& entry, const auto& dy, const auto& /*dx*/) {
      if (entry.name == "cat" || entry.name == "instance_norm") seen.push_back(dy[0].clone());
    });
    tape.backward(loss_of(model(images)));
    return seen;
  });
}

TEST_P(DeferralInUNet, GivesTheSamePerSampleGradients) { expect_alike(net, x, per_sample_gradients); }

TEST_P(DeferralInUNet, GivesTheSameSecondDerivatives) { expect_alike(net, x, second_derivatives); }

TEST_P(DeferralInUNet, LetsAnomalyDetectionBeginAfterTheForwardPass) {
  const vg::Tensor want = gradients(net, x)[1];
  for (const bool is_checkpointed : {false, true}) {
    net.zero_grad();
    vg::Tape tape;
    const vg::Tensor loss = loss_of(is_checkpointed ? vg::checkpoint(net, x) : net(x));
    const vg::DetectAnomaly detect;
    tape.backward(loss);
    EXPECT_LT(relative_error(net.parameters()[0].grad(), want), 2e-5);
  }
}

}  // namespace
