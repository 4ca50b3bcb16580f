#include <cmath>
#include <filesystem>
#include <voxgrad/voxgrad.hpp>

#include "support/expect.hpp"
#include "support/machine.hpp"
#include "support/scratch_folder.hpp"

namespace {

using Made = std::unique_ptr<vg::Optimizer>;
using Maker = std::function<Made(const std::vector<vg::Tensor>& parameters)>;

template <class Kind, class Options>
Maker with(const Options& options) {
  return [options](const std::vector<vg::Tensor>& parameters) -> Made {
    return std::make_unique<Kind>(parameters, options);
  };
}

// The cases of tests/expected/optimizers.py.
const std::map<std::string, Maker> optimizers = {
    {"SGD", with<vg::SGD>(vg::SGDOptions{})},
    {"SGDDampened", with<vg::SGD>(vg::SGDOptions{.lr = 0.1, .momentum = 0.8, .dampening = 0.3, .weight_decay = 0.2})},
    {"SGDNesterov", with<vg::SGD>(vg::SGDOptions{.lr = 0.1, .momentum = 0.8, .weight_decay = 0.2, .nesterov = true})},
    {"Adam", with<vg::Adam>(vg::AdamOptions{})},
    {"AdamAmsgrad", with<vg::Adam>(vg::AdamOptions{
                        .lr = 0.1, .betas = {0.7, 0.5}, .eps = 0.01, .weight_decay = 0.2, .amsgrad = true})},
    {"AdamW", with<vg::AdamW>(vg::AdamWOptions{})},
    {"AdamWGroups",
     [](const std::vector<vg::Tensor>& p) -> Made {
       return std::make_unique<vg::AdamW>(
           vg::AdamW({{.params = {p[0]}, .lr = 0.3}, {.params = {p[1]}, .weight_decay = 0}}, {.lr = 0.1}));
     }},
    {"RMSprop", with<vg::RMSprop>(vg::RMSpropOptions{})},
    {"RMSpropMomentum",
     with<vg::RMSprop>(vg::RMSpropOptions{.alpha = 0.8, .eps = 0.01, .weight_decay = 0.2, .momentum = 0.5})},
    {"RMSpropCentered", with<vg::RMSprop>(vg::RMSpropOptions{.alpha = 0.8, .centered = true})},
    {"RMSpropBoth", with<vg::RMSprop>(vg::RMSpropOptions{.alpha = 0.8, .momentum = 0.5, .centered = true})},
    {"Adagrad", with<vg::Adagrad>(vg::AdagradOptions{})},
    {"AdagradDecayed", with<vg::Adagrad>(vg::AdagradOptions{
                           .lr = 0.1, .lr_decay = 0.3, .weight_decay = 0.2, .initial_accumulator_value = 0.5})},
};

vg::Tensor expected(const std::string& name) {
  return vg::load_safetensors(VOXGRAD_SOURCE_DIR "/tests/expected/optimizers.safetensors").at(name);
}

vg::Tensor parameter(const vg::Tensor& values, const vg::Tensor& gradient) {
  vg::Tensor w = values.clone().set_requires_grad();
  w.set_grad(gradient);
  return w;
}

template <class Loss>
void train_step(vg::Optimizer& optimizer, const Loss& loss) {
  vg::Tape tape;
  optimizer.zero_grad();
  tape.backward(loss());
  optimizer.step();
}

// ---- The rules

TEST(Optimizer, MomentumByHand) {
  const vg::Tensor w = parameter(vg::tensor({1}), vg::tensor({2}));
  vg::SGD sgd({w}, {.lr = 0.1, .momentum = 0.5});
  sgd.step();  // v = 2
  EXPECT_NEAR(w.item(), 0.8, 1e-7);
  sgd.step();  // v = 0.5 * 2 + 2
  EXPECT_NEAR(w.item(), 0.5, 1e-7);
}

TEST(Optimizer, MatchesPyTorch) {
  for (const auto& [name, make] : optimizers) {
    for (const vg::DType dtype : {vg::DType::Float32, vg::DType::Float64}) {
      const vg::Tensor start = expected("start").to(dtype);
      const vg::Tensor gradients = expected("gradients").to(dtype);
      const std::vector<vg::Tensor> w = {start.select(0, 0).clone(), start.select(0, 1).clone()};
      const Made optimizer = make(w);
      for (std::int64_t step = 0; step < gradients.size(0); ++step) {
        optimizer->zero_grad();
        w[0].set_grad(gradients.select(0, step).select(0, 0));
        if (step % 3 != 0) w[1].set_grad(gradients.select(0, step).select(0, 1));
        optimizer->step();
      }
      EXPECT_TRUE(is_close(vg::stack(w), expected(name), dtype == vg::DType::Float32 ? 5e-7 : 1e-14)) << name;
    }
  }
}

TEST(Optimizer, NeitherStridesNorThreadsChangeABit) {
  const vg::Tensor start = vg::randn({301, 257});
  const vg::Tensor gradient = vg::randn({301, 257});
  for (const auto& [name, make] : optimizers) {
    const auto run = [&, &make = make](vg::Tensor w, int threads) {
      w.copy_(start).set_grad(gradient);
      const Made optimizer = make({w, vg::zeros({1})});
      with_threads(threads, [&] {
        optimizer->step();
        optimizer->step();
      });
      return w;
    };
    const vg::Tensor with_gaps = vg::zeros({257, 602}).slice(1, 0, 602, 2).transpose(0, 1).detach();
    EXPECT_TRUE(is_identical(run(with_gaps, 3), run(vg::empty({301, 257}), 1))) << name;
  }
}

TEST(Optimizer, LeNetC3KeepsItsUnconnectedTapsAtZero) {
  const vg::ConnectionTable table = {
      "O X X X O O O X X O O O O X O O",  //
      "O O X X X O O O X X O O O O X O",  //
      "O O O X X X O O O X X O X O O O",  //
      "X O O O X X O O O O X X O X O O",  //
      "X X O O O X X O O O O X O O X O",  //
      "X X X O O O X X O O O O X O O O",
  };
  const vg::Tensor connected = table.to_tensor().transpose(0, 1).reshape({16, 6, 1, 1}).expand({16, 6, 5, 5});
  for (const auto& [name, make] : optimizers) {
    vg::Conv2d c3(6, 16, 5, {.connections = table});
    EXPECT_EQ(c3.num_parameters(), 1516);
    const vg::Tensor start = c3.weight.clone();
    const Made optimizer = make({vg::zeros({1}), vg::zeros({1})});
    optimizer->add_param_group({.params = c3.parameters(), .lr = 0.01, .weight_decay = 0.1});
    for (int step = 0; step < 3; ++step) {
      train_step(*optimizer, [&] { return vg::mse_loss(c3(vg::randn({2, 6, 7, 7})), vg::randn({2, 16, 3, 3})); });
    }
    EXPECT_TRUE(is_identical(c3.weight != 0, connected)) << name;
    EXPECT_GT(relative_error(c3.weight, start), 1e-3) << name;
  }
}

// ---- Optimizers and the tape

TEST(Optimizer, ASharedParameterGetsOneUpdateWithTheSummedGradient) {
  vg::Sequential net(vg::Bias(1), vg::Bias(1));
  auto& first = dynamic_cast<vg::Bias&>(net[0]);
  dynamic_cast<vg::Bias&>(net[1]).bias = first.bias;
  EXPECT_EQ(net.parameters().size(), 1U);
  vg::SGD sgd({first.bias, first.bias}, {.lr = 1});
  train_step(sgd, [&] { return vg::sum(net(vg::zeros({1, 1}))); });
  EXPECT_EQ(first.bias.item(), -2);
}

TEST(Optimizer, AStepIsNotRecordedAndSpoilsWhatWasSaved) {
  const vg::Tensor w = parameter(vg::ones({2}), vg::ones({2}));
  vg::Adam adam({w});
  vg::Tape tape;
  const vg::Tensor loss = vg::sum(w * w);
  adam.step();
  EXPECT_EQ(tape.entries().size(), 2U);
  EXPECT_TRUE(throws([&] { tape.backward(loss); }, {"has changed"}));
}

TEST(Optimizer, ShowsInTheProfile) {
  vg::SGD sgd({parameter(vg::ones({10}), vg::ones({10}))}, {.momentum = 0.9});
  const vg::Profiler profiler;
  sgd.step();
  ASSERT_EQ(profiler.rows().size(), 1U);
  EXPECT_EQ(profiler.rows()[0].op, "SGD");
  EXPECT_EQ(profiler.rows()[0].bytes, 5 * 40);
}

TEST(Optimizer, FollowsAModuleToAnotherDtype) {
  vg::Bias layer(1);
  vg::SGD sgd(layer.parameters(), {.lr = 1, .momentum = 0.5});
  train_step(sgd, [&] { return vg::sum(layer.bias); });
  layer.to(vg::DType::Float64);
  train_step(sgd, [&] { return vg::sum(layer.bias); });
  EXPECT_TRUE(is_identical(layer.bias, vg::tensor({-2.5}, vg::DType::Float64)));
}

TEST(Optimizer, RefusesBadArguments) {
  const vg::Tensor w = vg::ones({2, 2}).set_requires_grad().set_name("w");
  EXPECT_TRUE(throws([&] { vg::SGD(vg::ReLU().parameters()); }, {"SGD", "none"}));
  EXPECT_TRUE(throws([&] { vg::SGD({w}, {.lr = -1}); }, {"SGD", "lr", "-1"}));
  EXPECT_TRUE(throws([&] { vg::SGD({w}, {.nesterov = true}); }, {"nesterov", "momentum"}));
  EXPECT_TRUE(throws([&] { vg::AdamW({w}, {.betas = {0.9, 1}}); }, {"AdamW", "betas", "1"}));
  EXPECT_TRUE(throws([&] { vg::RMSprop({w}, {.eps = NAN}); }, {"RMSprop", "eps", "nan"}));
  EXPECT_TRUE(throws([&] { vg::Adagrad({vg::arange(3)}, {}); }, {"Adagrad", "int32"}));
  EXPECT_TRUE(throws([&] { vg::SGD({w.select(0, 0)}, {}); }, {"leaf"}));
  EXPECT_TRUE(throws([&] { vg::SGD({vg::ones({1}).expand({3})}, {}); }, {"share memory"}));

  vg::SGD sgd({w});
  EXPECT_TRUE(throws([&] { sgd.add_param_group({.params = {vg::ones({1}), w}}); }, {"\"w\"", "group 0", "group 1"}));
  EXPECT_EQ(sgd.param_groups().size(), 1U);
  EXPECT_TRUE(throws([&] { sgd.lr(1); }, {"group", "1"}));
}

TEST(ClipGradNorm, ScalesAllGradientsTogether) {
  const vg::Tensor a = parameter(vg::zeros({1}), vg::tensor({3}));
  const vg::Tensor b = parameter(vg::zeros({100, 1000}), vg::full({100, 1000}, std::sqrt(16e-5)));
  const vg::Tensor without_gradient = vg::zeros({2});
  EXPECT_NEAR(vg::clip_grad_norm({a, b, a, without_gradient}, 10), 5, 1e-6);
  EXPECT_EQ(a.grad().item(), 3);
  EXPECT_NEAR(vg::clip_grad_norm({a, b}, 1), 5, 1e-6);
  EXPECT_NEAR(a.grad().item(), 0.6, 1e-6);
  EXPECT_NEAR(vg::clip_grad_norm({b}, 1), 0.8, 1e-6);
  EXPECT_TRUE(throws([&] { vg::clip_grad_norm({a}, -1); }, {"max_norm", "-1"}));
}

TEST(ClipGradNorm, HugeGradientsDoNotOverflow) {
  const vg::Tensor w = parameter(vg::zeros({2}), vg::tensor({3e30, 4e30}));
  vg::clip_grad_norm({w}, 1);
  EXPECT_TRUE(is_close(w.grad(), vg::tensor({0.6, 0.8})));
}

// ---- Schedules

TEST(Schedule, MatchesPyTorch) {
  vg::SGD sgd({vg::zeros({1})}, {.lr = 0.5});
  const auto expect_match = [&](const std::string& name, vg::LRScheduler schedule) {
    std::vector<double> rates;
    for (; schedule.steps() < 12; schedule.step()) rates.push_back(sgd.lr());
    EXPECT_TRUE(is_close(vg::tensor(rates), expected(name), 1e-14)) << name;
  };
  expect_match("PolynomialLR", vg::PolynomialLR(sgd, 8, 0.9));
  expect_match("StepLR", vg::StepLR(sgd, 3));
  expect_match("MultiStepLR", vg::MultiStepLR(sgd, {2, 7}, 0.5));
  expect_match("ExponentialLR", vg::ExponentialLR(sgd, 0.8));
  expect_match("CosineAnnealingLR", vg::CosineAnnealingLR(sgd, 8, 0.01));
  expect_match("LinearLR", vg::LinearLR(sgd));
  expect_match("LambdaLR", vg::LambdaLR(sgd, [](std::int64_t t) { return 1.0 / (1 + t); }));
  expect_match(
      "SequentialLR",
      vg::SequentialLR(sgd, {vg::LinearLR(sgd, {.start_factor = 0.1, .total_iters = 3}), vg::CosineAnnealingLR(sgd, 9)},
                       {3}));
}

TEST(Schedule, ScalesEachGroupAndSurvivesAMove) {
  vg::SGD sgd({{.params = {vg::zeros({1})}}, {.params = {vg::zeros({1})}, .lr = 4}}, {.lr = 1});
  vg::ExponentialLR schedule(sgd, 0.5);
  const vg::SGD moved = std::move(sgd);
  schedule.step();
  EXPECT_EQ(moved.lr(0), 0.5);
  EXPECT_EQ(moved.lr(1), 2);
}

TEST(Schedule, RefusesBadArguments) {
  vg::SGD sgd({vg::zeros({1})}, {.lr = 1});
  EXPECT_TRUE(throws([&] { vg::PolynomialLR(sgd, 0); }, {"PolynomialLR", "total_iters", "0"}));
  EXPECT_TRUE(throws([&] { vg::StepLR(sgd, 0); }, {"StepLR", "step_size"}));
  EXPECT_TRUE(throws([&] { vg::SequentialLR(sgd, {vg::StepLR(sgd, 1)}, {3}); }, {"2 schedules", "1"}));
  EXPECT_TRUE(throws([&] { vg::LambdaLR(sgd, [](std::int64_t) { return -1.0; }); }, {"rate at step 0", "-1"}));
  EXPECT_EQ(sgd.lr(), 1);
}

// ---- Saving and resuming

// Everything that has a state: batch norm's buffers, dropout's and the data's draws, an optimizer and a schedule.
struct Training {
  explicit Training(const Maker& make, std::int64_t width = 3)
      : net(vg::Conv3d(1, width, 3), vg::BatchNorm3d(width), vg::Dropout(0.3)), optimizer(make(net.parameters())) {}

  void run(int steps) {
    for (int step = 0; step < steps; ++step) {
      train_step(*optimizer, [&] { return vg::mean(vg::sigmoid(net(vg::randn({2, 1, 4, 4, 4})))); });
      schedule.step();
    }
  }

  vg::Sequential net;
  Made optimizer;
  vg::PolynomialLR schedule{*optimizer, 8, 0.9};
  vg::TrainingState state{
      {"model", net}, {"schedule", schedule}, {"optimizer", *optimizer}, {"generator", vg::default_generator()}};
};

void expect_same(const vg::StateDict& got, const vg::StateDict& want) {
  ASSERT_EQ(got.size(), want.size());
  for (const auto& [key, value] : want) EXPECT_TRUE(is_identical(got.at(key), value)) << key;
}

class Resume : public testing::Test {
 protected:
  const ScratchFolder folder;
  const std::filesystem::path path = folder / "run.safetensors";
};

TEST_F(Resume, GivesTheSameBitsAsAnUnbrokenRun) {
  for (const auto& [name, make] : optimizers) {
    for (const int steps_before : {0, 3}) {
      SCOPED_TRACE(name);
      Training unbroken(make);
      unbroken.run(steps_before);
      unbroken.state.save(path, {{"note", "half way"}});
      unbroken.run(3);

      Training resumed(make);
      resumed.run(1);
      EXPECT_EQ(resumed.state.load(path).at("note"), "half way");
      resumed.run(3);
      expect_same(resumed.net.state_dict(), unbroken.net.state_dict());
      expect_same(resumed.optimizer->state_dict(), unbroken.optimizer->state_dict());
    }
  }
}

TEST_F(Resume, APartThatDoesNotFitLeavesEveryPartAsItWas) {
  Training other(optimizers.at("Adam"));
  other.run(2);
  other.state.save(path);

  const auto after_one_step = [] {
    vg::manual_seed(1);
    auto training = std::make_unique<Training>(optimizers.at("SGDDampened"));
    training->run(1);
    return training;
  };
  const auto untouched = after_one_step();
  untouched->run(1);
  const auto refused = after_one_step();
  EXPECT_TRUE(throws(
      [&] { refused->state.load(path); },
      {path.string(), "\"optimizer\"", "\"state.0.momentum_buffer\" is missing", "\"state.3.exp_avg\" is unexpected"}));
  refused->run(1);
  expect_same(refused->net.state_dict(), untouched->net.state_dict());
}

TEST_F(Resume, AnOptimizerChecksShapesAndCounts) {
  Training training(optimizers.at("Adam"));
  Training wider(optimizers.at("Adam"), 4);
  wider.run(1);
  EXPECT_TRUE(throws([&] { training.optimizer->load_state_dict(wider.optimizer->state_dict()); },
                     {"state.1.exp_avg", "(3)", "(4)"}));
  vg::StateDict state = training.optimizer->state_dict();
  state.at("param_groups.0.lr").fill_(0.5);
  state.at("state.2.step").fill_(-1);
  EXPECT_TRUE(throws([&] { training.optimizer->load_state_dict(state); }, {"state.2.step", "-1"}));
  EXPECT_EQ(training.optimizer->lr(), 1e-3);
  EXPECT_TRUE(throws([&] { training.schedule.load_state_dict({{"step", vg::full({}, 0.5)}}); }, {"whole number"}));
}

TEST(RMSprop, TheCenteredVarianceOfASteadyGradientIsNeverNegative) {
  for (const vg::DType dtype : {vg::DType::Float32, vg::DType::Float64}) {
    const vg::Tensor w = vg::zeros({64}, dtype).set_requires_grad();
    w.set_grad(vg::randn({64}, dtype));
    vg::RMSprop rmsprop({w}, {.alpha = 0.9, .centered = true});
    for (int step = 0; step < 600; ++step) rmsprop.step();
    EXPECT_EQ(vg::sum(w * w.grad() < 0).item(), 64);  // each has moved downhill, and none is NaN
  }
}

#ifdef __SSE2__  // other processors are as fast on subnormal numbers as on any
TEST(Optimizer, RunningAveragesNeverBecomeSubnormal) {
  const std::vector<Maker> makers = {
      with<vg::Adam>(vg::AdamOptions{.betas = {0.9, 0.9}, .eps = 0}), with<vg::SGD>(vg::SGDOptions{.momentum = 0.9}),
      with<vg::RMSprop>(vg::RMSpropOptions{.alpha = 0.9, .momentum = 0.9, .centered = true})};
  for (const Maker& make : makers) {
    const vg::Tensor w = vg::ones({9}).set_requires_grad();
    const Made optimizer = make({w});
    for (int step = 0; step < 1200; ++step) {
      w.set_grad(vg::full({9}, step == 0 ? 1 : 0));
      optimizer->step();
    }
    for (const auto& [name, state] : optimizer->state_dict()) {
      for (const float value : state.to_vector<float>()) EXPECT_NE(std::fpclassify(value), FP_SUBNORMAL) << name;
    }
    EXPECT_TRUE(std::isfinite(vg::sum(w).item()));
  }
  EXPECT_GT((vg::full({}, 1e-30) * 1e-10).item(), 0);  // other arithmetic is left as it was
}
#endif

// The rates are those that PyTorch gave.
TEST(ReduceLROnPlateau, LowersTheRateWhenTheMetricStallsAndResumes) {
  vg::SGD sgd({vg::ones({1}).set_requires_grad()}, {.lr = 1});
  const vg::ReduceLROnPlateauOptions options = {
      .mode = vg::PlateauMode::Max, .factor = 0.5, .patience = 1, .threshold = 0.1, .cooldown = 1, .min_lr = 0.2};
  vg::StateDict state = vg::ReduceLROnPlateau(sgd, options).state_dict();
  std::vector<double> rates;
  for (const double metric : {1.0, 1.05, 1.09, 1.0, 1.0, 1.2, 1.0, 1.0, 1.0, 1.0, 1.0}) {
    vg::ReduceLROnPlateau schedule(sgd, options);
    schedule.load_state_dict(state);
    schedule.step(metric);
    state = schedule.state_dict();
    rates.push_back(sgd.lr());
  }
  EXPECT_EQ(rates, (std::vector<double>{1, 1, 0.5, 0.5, 0.5, 0.5, 0.5, 0.25, 0.25, 0.25, 0.2}));
  EXPECT_TRUE(throws([&] { vg::ReduceLROnPlateau(sgd, {.factor = 1}); }, {"ReduceLROnPlateau", "factor"}));
}

}  // namespace
