
#include <algorithm>
#include <cmath>
#include <sstream>
#include <thread>

#include "layers/mixed_net.hpp"

namespace {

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

// It calls a module that is none of its children.
struct Forgetful : vg::Module {
  explicit Forgetful(vg::Module& module) : other(module) {}
  vg::Tensor forward(const vg::Tensor& x) override { return other(x); }

  vg::Module& other;
};

TEST(Module, RefusesToCallALayerThatWasNeverAdded) {
  const vg::Tensor x = vg::ones({2, 1, 2, 2, 2});
  vg::Conv3d conv(1, 1, 1);
  vg::Sequential drops(vg::ReLU{}, vg::Dropout3d{});
  vg::BatchNorm3d norm(1, {.affine = false});
  vg::ModuleList<> list;
  list.append(vg::Conv3d(1, 1, 1));
  for (vg::Module* other : std::vector<vg::Module*>{&conv, &drops, &norm, &list[0]}) {
    EXPECT_TRUE(throws([&] { Forgetful{*other}(x); }, {"Forgetful calls a " + other->type_name(), "set_standalone()"}));
  }
  vg::Sequential wrapped(vg::Lambda([&](const vg::Tensor& y) { return conv(y); }));
  EXPECT_TRUE(throws([&] { wrapped(x); }, {"never add()ed"}));

  EXPECT_NO_THROW(vg::Lambda([&](const vg::Tensor& y) { return conv(y); })(x));
  list.set_standalone();
  for (vg::Module* other : {&conv.set_requires_grad(false), &drops.eval(), &norm.eval(), &list[0]}) {
    EXPECT_NO_THROW(Forgetful{*other}(x));
  }
}

// An exception that nothing catches ends the program with the stack as it was, which is where a debugger stops.
TEST(ModuleDeathTest, AnUncaughtErrorLeavesForwardOnTheStack) {
  static bool has_left_forward = false;
  vg::Sequential net(vg::Lambda([](const vg::Tensor& x) {
    const std::shared_ptr<void> on_leaving(nullptr, [](void* /*none*/) { has_left_forward = true; });
    return x + vg::ones({5});
  }));
  const auto run_uncaught = [](const std::function<void()>& work) {
    std::set_terminate([] { std::_Exit(has_left_forward ? 1 : 0); });
    std::thread(work).join();
  };
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(run_uncaught([&] { net(vg::ones({2})); }), testing::ExitedWithCode(0), "");
  EXPECT_EXIT(run_uncaught([&] { vg::summary(net, {2}); }), testing::ExitedWithCode(0), "");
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

TEST(Module, AnAssignmentThatWouldSliceIsRefused) {
  vg::Sequential net(vg::Conv3d(1, 1, 1), vg::LeakyReLU(0.5), vg::Tanh(), vg::Sequential(vg::ReLU()));
  vg::Sequential other(vg::Conv3d(1, 1, 3));
  const vg::Tensor x = vg::randn({1, 1, 2, 2, 2});
  const vg::Tensor before = net(x);
  EXPECT_TRUE(throws([&] { net[0] = vg::Identity(); }, {"Conv3d", "Identity", "replace"}));
  EXPECT_TRUE(throws([&] { net[0] = vg::Conv3d(1, 1, 3); }, {"replace"}));
  EXPECT_TRUE(throws([&] { net[0] = std::move(other[0]); }, {"replace"}));
  EXPECT_TRUE(throws([&] { net[1] = vg::LeakyReLU(0.1); }, {"replace"}));
  EXPECT_TRUE(throws([&] { net[1] = std::move(net[2]); }, {"replace"}));
  EXPECT_TRUE(throws([&] { net = std::move(dynamic_cast<vg::Sequential&>(net[3])); }, {"replace"}));
  EXPECT_TRUE(is_identical(net(x), before));

  net[3] = vg::Sequential(vg::Identity());  // a Sequential has nothing but its children
  vg::init::ones_(net.replace(0, vg::Bias(1)).bias);
  net.replace(-3, vg::Identity());
  EXPECT_EQ(net.parameters().at(0).name(), "0.bias");
  EXPECT_TRUE(is_close(net(x), vg::tanh(x + 1)));
  EXPECT_TRUE(throws([&] { net.replace(4, vg::ReLU()); }, {"holds 4 modules"}));
}

}  // namespace
