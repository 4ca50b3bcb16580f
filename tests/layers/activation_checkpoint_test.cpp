#include "layers/mixed_net.hpp"

namespace {

// The gradients, the buffers and the generator's next draw after one pass through a fresh network.
vg::StateDict traces_of(const std::function<vg::Tensor(vg::Sequential& net, const vg::Tensor& x)>& forward,
                        bool input_needs_gradient) {
  vg::manual_seed(7);
  vg::Sequential net(Net(), vg::Conv3d(2, 1, 1), Net(), vg::Conv3d(2, 1, 1), Net());
  const vg::Tensor x = vg::randn({2, 1, 3, 4, 5}).set_requires_grad(input_needs_gradient);
  vg::Tape tape;
  const vg::Tensor y = forward(net, x);
  net.eval();  // the second run must still be in the first one's mode
  tape.backward(y, vg::randn(y.shape()));
  EXPECT_FALSE(net[0].is_training());

  vg::StateDict traces = net.state_dict();
  for (const auto& [name, parameter] : net.named_parameters()) traces[name] = parameter.grad();
  if (input_needs_gradient) traces["x"] = x.grad();
  traces["next draw"] = vg::rand({1});
  return traces;
}

TEST(Checkpoint, GivesTheSameBitsWithDropoutAndBatchNorm) {
  using Forward = std::function<vg::Tensor(vg::Sequential&, const vg::Tensor&)>;
  const Forward plain = [](vg::Sequential& net, const vg::Tensor& x) { return net(x); };
  const Forward whole = [](vg::Sequential& net, const vg::Tensor& x) { return vg::checkpoint(net, x); };
  const Forward in_parts = [](vg::Sequential& net, const vg::Tensor& x) {
    return vg::checkpoint_sequential(net, 3, x);
  };
  const Forward nested = [&](vg::Sequential& net, const vg::Tensor& x) {
    return vg::checkpoint(net, [&](const std::vector<vg::Tensor>& inputs) { return in_parts(net, inputs[0]); }, {x});
  };
  for (const bool input_needs_gradient : {false, true}) {
    const vg::StateDict want = traces_of(plain, input_needs_gradient);
    for (const Forward& forward : {whole, in_parts, nested}) {
      const vg::StateDict got = traces_of(forward, input_needs_gradient);
      for (const auto& [name, value] : want) EXPECT_TRUE(is_identical(got.at(name), value)) << name;
    }
  }
}

TEST(Checkpoint, TakesSeveralInputsAndAModuleUsedTwice) {
  Gate gate;
  gate.to(vg::DType::Float64);
  const auto gated = [&](const std::vector<vg::Tensor>& x) { return gate.forward(x[0], x[1]); };
  const auto twice = [&](const std::vector<vg::Tensor>& x) {
    return vg::checkpoint(gate, gated, {vg::checkpoint(gate, gated, {x[0], x[1]}), x[0]});
  };
  const auto input = [] { return vg::randn({1, 2, 1, 1, 2}, vg::DType::Float64).set_requires_grad(); };
  const vg::GradcheckResult result = vg::gradcheck(twice, {input(), input(), gate.mix.weight});
  EXPECT_TRUE(result) << result;
}

TEST(Checkpoint, HoldsOnlyItsInputAndNoticesAChangedParameter) {
  vg::UNet3d net({.widths = {4, 8}});
  const vg::Tensor x = vg::randn({1, 1, 16, 16, 16});
  const std::int64_t before = vg::memory_stats().allocated;
  vg::Tape tape;
  const vg::Tensor loss = vg::sum(vg::checkpoint(net, x));
  EXPECT_LT(vg::memory_stats().allocated - before, x.numel());
  vg::init::ones_(net.head().weight);
  EXPECT_TRUE(throws([&] { tape.backward(loss); }, {"has changed", "checkpoint"}));
}

TEST(Checkpoint, AUNetTrainsAlikeInLessMemory) {
  const auto step = [](bool checkpoint) {
    vg::manual_seed(0);
    vg::UNet3d net({.widths = {4, 8}, .checkpoint = checkpoint});
    vg::Tape tape;
    const vg::Tensor loss = vg::sum(net(vg::randn({1, 1, 16, 16, 16})));
    const std::int64_t held = vg::memory_stats().allocated;
    tape.backward(loss);
    return std::pair(net.parameters()[0].grad(), held);
  };
  const auto [plain_gradient, plain_bytes] = step(false);
  const auto [gradient, bytes] = step(true);
  EXPECT_TRUE(is_identical(gradient, plain_gradient));
  EXPECT_LT(bytes, plain_bytes);
}

// A segment that noted the state of the whole Sequential would make the work grow with the square of the depth.
TEST(Checkpoint, ASegmentKeepsTheStateOfItsOwnLayersAlone) {
  const auto bytes_held = [](int depth) {
    vg::Sequential net;
    for (int i = 0; i < depth; ++i) net.append(vg::BatchNorm1d(16));
    const std::int64_t before = vg::memory_stats().allocated;
    const vg::Tape tape;
    const vg::Tensor y = vg::checkpoint_sequential(net, depth / 2, vg::randn({2, 16}));
    return vg::memory_stats().allocated - before;
  };
  EXPECT_LT(bytes_held(200), 11 * bytes_held(20));
}

TEST(Checkpoint, AHookOnASharedParameterIsCalledOnce) {
  vg::Bias layer(1);
  int calls = 0;
  layer.bias.register_hook([&](const vg::Tensor& gradient) { return ++calls, vg::clamp(gradient, {}, 4); });
  const vg::Tensor x = vg::ones({3, 1});
  vg::Tape tape;
  tape.backward(vg::sum(vg::checkpoint(layer, x) + vg::checkpoint(layer, x)));
  EXPECT_EQ(calls, 1);
  EXPECT_EQ(layer.bias.grad().item(), 4);
}

TEST(Checkpoint, WhatItsOwnerDoesNotHoldIsTreatedAsInThePlainCall) {
  const auto traces = [](bool checkpointed) {
    vg::manual_seed(0);
    vg::Linear owner(2, 2);
    vg::BatchNorm1d stranger(2);
    const vg::Tensor gain = vg::randn({2}).set_requires_grad();
    vg::Tensor calls = vg::zeros({});
    vg::Tape tape;
    const vg::Tensor outer_result = gain * gain;
    const auto function = [&](const std::vector<vg::Tensor>& x) {
      const vg::Tensor y = stranger(owner(x[0])) * outer_result;
      y.register_hook([](const vg::Tensor& gradient) { return gradient * 3; });
      calls.copy_(calls + 1);
      return vg::tanh(y);
    };
    const std::vector<vg::Tensor> x = {vg::randn({3, 2})};
    const vg::Tensor loss = vg::sum(checkpointed ? vg::checkpoint(owner, function, x) : function(x));
    owner.set_requires_grad(false);
    tape.backward(loss);
    return std::vector{gain.grad(), owner.weight.grad(), stranger.weight.grad(), stranger.running_mean, calls};
  };
  const std::vector<vg::Tensor> want = traces(false);
  const std::vector<vg::Tensor> got = traces(true);
  for (std::size_t i = 0; i < want.size(); ++i) EXPECT_TRUE(is_identical(got[i], want[i])) << i;
}

TEST(Checkpoint, RefusesAFunctionThatDoesNotRepeatItself) {
  vg::Identity owner;
  vg::Generator own(1);
  vg::Tensor shift = vg::zeros({64});
  double factor = 1;
  const std::vector<std::function<vg::Tensor(const std::vector<vg::Tensor>&)>> functions = {
      [&](const auto& x) { return vg::dropout(x[0], 0.5, true, own); },
      [&](const auto& x) { return vg::tanh(x[0] + shift); }, [&](const auto& x) { return x[0] * factor; }};
  for (const auto& function : functions) {
    const vg::Tensor x = vg::zeros({64}).set_requires_grad();
    vg::Tape tape;
    const vg::Tensor loss = vg::sum(vg::checkpoint(owner, function, {x}));
    shift.fill_(factor += 1);
    EXPECT_TRUE(throws([&] { tape.backward(loss); }, {"checkpoint", "has changed"}));
    EXPECT_FALSE(x.grad().defined());
  }
}

TEST(Checkpoint, GivesSecondDerivatives) {
  vg::Sequential net(vg::Linear(2, 3), vg::Tanh(), vg::Linear(3, 1), vg::Sigmoid());
  net.to(vg::DType::Float64);
  const auto function = [&](const std::vector<vg::Tensor>& x) { return vg::checkpoint_sequential(net, 2, x[0]); };
  const vg::GradcheckResult result =
      vg::gradgradcheck(function, {vg::randn({2, 2}, vg::DType::Float64).set_requires_grad(), net.parameters()[0]});
  EXPECT_TRUE(result) << result;
}

TEST(Summary, PassesOnAnErrorFromRestoringTheMode) {
  struct Stubborn : vg::Identity {
    vg::Module& train(bool training) override {
      if (training) throw vg::Error("no way back");
      return Module::train(training);
    }
  } module;
  EXPECT_TRUE(throws([&] { vg::summary(module, {1, 1}); }, {"no way back"}));
}

}  // namespace
