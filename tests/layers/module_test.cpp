#include <spdlog/logger.h>
#include <spdlog/sinks/ostream_sink.h>

#include <algorithm>
#include <cmath>
#include <sstream>
#include <thread>
#include <voxgrad/voxgrad.hpp>

#include "support/expect.hpp"

namespace {

struct Gate : vg::Module {
  vg::Conv3d& mix = add("mix", vg::Conv3d(2, 2, 1));

  using Module::forward;
  vg::Tensor forward(const vg::Tensor& x, const vg::Tensor& signal) { return x * vg::sigmoid(mix(signal)); }
};

struct Net : vg::Module {
  vg::Tensor& gain = register_parameter("gain", vg::ones({1}));
  vg::Conv3d& first = add("first", vg::Conv3d(1, 2, 3, {.padding = 1}, vg::no_bias));
  vg::ModuleList<Gate>& gates = add("gates", vg::ModuleList<Gate>());
  vg::Sequential& last = add("last", vg::Sequential(vg::BatchNorm3d(2), vg::Dropout(0.25)));

  Net() { gates.append(Gate()); }

  vg::Tensor forward(const vg::Tensor& x) override {
    vg::Tensor y = first(x);
    for (Gate& gate : gates) y = gate.forward(y, y);
    return last(y) * gain;
  }
};

template <class Pairs>
std::string names_in(const Pairs& pairs) {
  std::string names;
  for (const auto& [name, value] : pairs) names += name + " ";
  return names;
}

vg::StateDict snapshot(const vg::Module& module) {
  vg::StateDict state = module.state_dict();
  for (auto& [name, value] : state) value = value.clone();
  return state;
}

void expect_state(const vg::Module& module, const vg::StateDict& want) {
  for (const auto& [name, value] : module.state_dict()) EXPECT_TRUE(is_identical(value, want.at(name))) << name;
}

// ---- The tree

static_assert(std::is_move_constructible_v<Net> && !std::is_copy_constructible_v<Net>);
static_assert(std::is_move_assignable_v<vg::UNet3d> && std::is_move_assignable_v<vg::Sequential>);

TEST(Module, NamesAreThoseOfPyTorch) {
  Net net;
  EXPECT_EQ(names_in(net.named_parameters()),
            "gain first.weight gates.0.mix.weight gates.0.mix.bias last.0.weight last.0.bias ");
  EXPECT_EQ(names_in(net.named_buffers()), "last.0.running_mean last.0.running_var last.0.num_batches_tracked ");
  EXPECT_EQ(names_in(net.named_modules()), " first gates gates.0 gates.0.mix last last.0 last.1 ");
  EXPECT_EQ(names_in(net.last.named_parameters()), "0.weight 0.bias ");
  EXPECT_EQ(net.gates[-1].mix.bias.name(), "gates.0.mix.bias");
}

TEST(Module, OpsAreRecordedUnderTheirModule) {
  Net net;
  vg::Tape tape;
  net(vg::randn({1, 1, 3, 3, 3}));
  std::vector<std::string> scopes;
  for (const vg::TapeEntry& entry : tape.entries()) scopes.push_back(entry.scope);
  scopes.erase(std::unique(scopes.begin(), scopes.end()), scopes.end());
  EXPECT_EQ(scopes, (std::vector<std::string>{"first", "gates.0.mix", "", "last.0", "last.1", ""}));
}

TEST(Module, AnErrorNamesTheInnermostModuleOnce) {
  const auto message_for = [](const vg::Tensor& x) -> std::string {
    try {
      vg::Sequential(Net(), Net())(x);
    } catch (const vg::Error& error) {
      return error.what();
    }
    return "nothing was thrown";
  };
  const std::string misfit = message_for(vg::ones({1, 1, 3, 3, 3}));
  EXPECT_TRUE(misfit.starts_with("conv3d:") && misfit.ends_with(" (in module 1.first)")) << misfit;
  const vg::DetectAnomaly detect;
  const std::string anomaly = message_for(vg::full({1, 1, 3, 3, 3}, NAN));
  EXPECT_TRUE(anomaly.starts_with("conv3d in 0.first:") && anomaly.find("in module") == std::string::npos) << anomaly;
}

TEST(Module, WorksAfterAMove) {
  const vg::Tensor x = vg::randn({1, 1, 4, 4, 4});
  auto original = std::make_unique<Net>();
  const vg::Tensor y = original->eval()(x);
  Net moved = std::move(*original);
  original.reset();
  EXPECT_TRUE(is_identical(moved(x), y));

  moved.last = vg::Sequential(vg::Bias(2));
  EXPECT_EQ(moved.parameters().back().name(), "last.0.bias");
  EXPECT_EQ(moved(x).shape(), y.shape());
}

TEST(Module, Prints) {
  std::ostringstream text;
  text << Net();
  EXPECT_EQ(text.str(), R"(Net(
  (first): Conv3d(1, 2, kernel_size=3, padding=1, bias=false)
  (gates): ModuleList(
    (0): Gate(
      (mix): Conv3d(2, 2, kernel_size=1)
    )
  )
  (last): Sequential(
    (0): BatchNorm3d(2, eps=1e-05, affine=true, momentum=0.1)
    (1): Dropout(p=0.25)
  )
))");
}

TEST(Module, FrozenParametersGetNoGradientAndDoNotCount) {
  Net net;
  EXPECT_EQ(net.num_parameters(), 1 + 54 + 6 + 4);
  net.first.set_requires_grad(false);
  EXPECT_EQ(net.num_parameters(), 1 + 6 + 4);
  vg::Tape tape;
  tape.backward(vg::sum(net(vg::randn({1, 1, 3, 3, 3}))));
  EXPECT_FALSE(net.first.weight.grad().defined());
  EXPECT_TRUE(net.gain.grad().defined());
  net.zero_grad();
  EXPECT_FALSE(net.gain.grad().defined());
}

TEST(Module, EvalChangesNothingAndDropsNothing) {
  Net net;
  const vg::StateDict before = snapshot(net);
  const vg::Tensor x = vg::randn({1, 1, 3, 3, 3});
  net.eval();
  EXPECT_TRUE(is_identical(net(x), net(x)));
  expect_state(net, before);
  net.train();
  EXPECT_FALSE(is_identical(net(x), net(x)));
}

TEST(Module, RefusesMisuse) {
  Net net;
  EXPECT_TRUE(throws([&] { net.add("gain", vg::ReLU()); }, {"Net", "\"gain\"", "taken"}));
  EXPECT_TRUE(throws([&] { net.register_buffer("a.b", vg::ones({1})); }, {"dot", "a.b"}));
  EXPECT_TRUE(throws([&] { net.register_parameter("labels", vg::arange(2)); }, {"labels", "int32"}));
  EXPECT_TRUE(throws([&] { net.gates[0](vg::ones({1})); }, {"Gate", "forward"}));
  EXPECT_TRUE(throws([&] { net.gates[1]; }, {"holds 1", "at 1"}));
  EXPECT_TRUE(throws([&] { net.to(vg::DType::Int32); }, {"float32", "int32"}));
}

struct Forgetful : vg::Module {
  vg::Conv3d plain{1, 1, 1};
  vg::Dropout3d drop;
  vg::ReLU harmless;
  vg::PReLU frozen;
  Net& added = add("added", Net());

  Forgetful() { frozen.set_requires_grad(false); }
  vg::Tensor forward(const vg::Tensor& x) override { return added(frozen(harmless(drop(plain(x))))); }
};

TEST(Module, WarnsOnceOfALayerThatWasNeverAdded) {
  std::ostringstream text;
  const auto original = vg::logger();
  vg::set_logger(std::make_shared<spdlog::logger>("mine", std::make_shared<spdlog::sinks::ostream_sink_mt>(text)));
  Forgetful net;
  for (int step = 0; step < 2; ++step) net(vg::ones({2, 1, 2, 2, 2}));
  vg::set_logger(original);

  const std::string log = text.str();
  EXPECT_EQ(std::ranges::count(log, '\n'), 2) << log;
  EXPECT_NE(log.find("Forgetful calls a Conv3d"), std::string::npos);
  EXPECT_NE(log.find("Forgetful calls a Dropout3d"), std::string::npos);
}

// ---- Loading

TEST(LoadStateDict, CopiesInPlaceAndConverts) {
  Net net;
  Net source;
  const vg::Tensor handle = net.first.weight;
  net.load_state_dict(source.to(vg::DType::Float64).state_dict());
  EXPECT_TRUE(is_identical(handle, source.first.weight.to(vg::DType::Float32)));
}

TEST(LoadStateDict, ListsEveryMismatchAndChangesNothing) {
  Net net;
  const vg::StateDict before = snapshot(net);
  vg::StateDict state = Net().state_dict();
  state.erase("gain");
  state["extra"] = vg::ones({1});
  state["last.0.bias"] = vg::ones({3});
  EXPECT_TRUE(throws([&] { net.load_state_dict(state); }, {"\"gain\" is missing", "\"extra\" is unexpected",
                                                           "\"last.0.bias\" should have shape (2), but has (3)"}));
  EXPECT_TRUE(throws([&] { net.load_state_dict(state, {.strict = false}); }, {"last.0.bias"}));
  expect_state(net, before);

  state.erase("last.0.bias");
  const vg::IncompatibleKeys keys = net.load_state_dict(state, {.strict = false});
  EXPECT_EQ(keys.missing_keys, (std::vector<std::string>{"gain", "last.0.bias"}));
  EXPECT_EQ(keys.unexpected_keys, std::vector<std::string>{"extra"});
  EXPECT_TRUE(is_identical(net.first.weight, state.at("first.weight")));
}

TEST(LoadStateDict, PointsOutAWrappersPrefix) {
  Net net;
  vg::Module wrapper;
  wrapper.add("module", Net());
  EXPECT_TRUE(throws([&] { net.load_state_dict(wrapper.state_dict()); }, {"take \"module.\" off"}));
  EXPECT_TRUE(throws([&] { wrapper.load_state_dict(net.state_dict()); }, {"put \"module.\" in front"}));
}

TEST(LoadStateDict, RefusesAnotherWiring) {
  vg::Conv3d layer(2, 2, 1, {.connections = {"O X", "X O"}});
  const vg::StateDict before = snapshot(layer);
  const vg::Conv3d crossed(2, 2, 1, {.connections = {"X O", "O X"}});
  EXPECT_TRUE(throws([&] { layer.load_state_dict(crossed.state_dict()); }, {"\"connections\"", "wired another way"}));
  EXPECT_TRUE(throws([&] { layer.load_state_dict(vg::Conv3d(2, 2, 1).state_dict()); }, {"\"connections\" is missing"}));
  expect_state(layer, before);
}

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

// ---- Activation checkpointing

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

// ---- Threads

// Runs job(0), job(1), ... side by side, and then one after another, and compares.
void expect_same_on_threads(const std::function<vg::Tensor(int)>& job) {
  std::vector<vg::Tensor> results(4);
  std::vector<std::thread> threads;
  threads.reserve(results.size());
  for (int i = 0; i < 4; ++i) threads.emplace_back([&, i] { results[i] = job(i); });
  for (std::thread& thread : threads) thread.join();
  for (int i = 0; i < 4; ++i) EXPECT_TRUE(is_identical(results[i], job(i)));
}

TEST(Threads, EachTrainsItsOwnModel) {
  expect_same_on_threads([](int seed) {
    vg::manual_seed(seed);
    vg::Sequential net(vg::UNet3d({.classes = 1, .widths = {4, 8}}), Net());
    vg::Adam adam(net.parameters());
    for (int step = 0; step < 5; ++step) {
      vg::Tape tape;
      adam.zero_grad();
      tape.backward(vg::cross_entropy(net(vg::randn({1, 1, 8, 8, 8})), vg::randint(2, {1, 8, 8, 8})));
      adam.step();
    }
    return net.parameters().front();
  });
}

TEST(Threads, AllPredictWithOneModel) {
  vg::Sequential net(vg::UNet3d({.classes = 1, .widths = {4, 8}}), Net());
  net.eval();
  expect_same_on_threads([&](int seed) {
    vg::manual_seed(seed);
    vg::Tensor total = vg::zeros({});
    for (int round = 0; round < 5; ++round) total = total + net(vg::randn({1, 1, 8, 8, 8}));
    return total;
  });
}

}  // namespace
