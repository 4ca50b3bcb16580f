// What holds for every case in cases.cpp.
#include <algorithm>
#include <cmath>
#include <voxgrad/voxgrad.hpp>

#include "ops/cases.hpp"
#include "support/expect.hpp"
#include "support/machine.hpp"

namespace {

using vg::DType;
using vg::Tensor;

enum class Layout { Contiguous, ChannelsLast, ChannelSlice, Scrambled };
constexpr std::array layouts = {Layout::Contiguous, Layout::ChannelsLast, Layout::ChannelSlice, Layout::Scrambled};

// A copy of x under other strides.
Tensor laid_out(const Tensor& x, Layout layout) {
  if (layout == Layout::Contiguous || x.dim() == 0) return x.contiguous().clone();
  vg::Shape room = x.shape();
  if (layout == Layout::Scrambled) {  // the axes in reverse, and every other element of the first
    vg::Shape reversed;
    for (std::int64_t axis = x.dim() - 1; axis >= 0; --axis) reversed.push_back(axis);
    room[0] *= 2;
    std::ranges::reverse(room);
    return vg::zeros(room, x.dtype()).permute(reversed).slice(0, 0, 2 * x.size(0), 2).copy_(x);
  }
  const std::int64_t channels = std::min<std::int64_t>(1, x.dim() - 1);
  const std::int64_t spare = layout == Layout::ChannelSlice ? 3 : 0;
  room[channels] += spare;
  return vg::zeros(room, x.dtype()).channels_last().slice(channels, spare, room[channels]).copy_(x);
}

Inputs random_inputs(const vg::Shape& shape) {
  vg::manual_seed(1);
  const auto [n, c, d, h, w] = std::array{shape[0], shape[1], shape[2], shape[3], shape[4]};
  return {vg::randn(shape),    vg::randn(shape), vg::rand(shape) * 0.9 + 0.05, vg::randn({n, 1, d, h, w}),
          vg::rand({c}) + 0.5, vg::randn({c}),   vg::randint(c, {n, d, h, w})};
}

Inputs converted(Inputs inputs, DType dtype, Layout layout) {
  for (const auto& [name, values] : inputs.floats()) *values = laid_out(values->detach().to(dtype), layout).detach();
  inputs.labels = laid_out(inputs.labels.to(DType::Int32), layout);
  return inputs;
}

using Upstream = Tensor (*)(const vg::Shape& shape);

Tensor random_upstream(const vg::Shape& shape) {
  vg::Generator generator(7);
  return vg::randn(shape, DType::Float32, generator);
}

// The one that ops.py uses.
Tensor cosine_upstream(const vg::Shape& shape) {
  Tensor dy = vg::empty(shape, DType::Float64);
  for (std::int64_t i = 0; i < dy.numel(); ++i) dy.data<double>()[i] = std::cos(0.7 * static_cast<double>(i));
  return dy;
}

// "y", and "dx", "dweight", ... for each input that got a gradient.
vg::StateDict results_of(const Case& use, Inputs inputs, Layout layout, Upstream upstream = random_upstream) {
  for (const auto& [name, values] : inputs.floats()) *values = values->detach().set_requires_grad();
  vg::Tape tape;
  const Tensor y = use.run(inputs);
  if (y.requires_grad()) tape.backward(y, laid_out(upstream(y.shape()).to(y.dtype()), layout));
  vg::StateDict results = {{"y", y.detach()}};
  for (const auto& [name, values] : inputs.floats()) {
    if (values->grad().defined()) results["d" + name] = values->grad();
  }
  return results;
}

// As a share of the largest element. Sums that cancel have errors far above their own size.
double largest_error(const Tensor& got, const Tensor& want) {
  return vg::max(vg::abs(got.to(DType::Float64) - want.to(DType::Float64))).item() /
         vg::max(vg::abs(want.to(DType::Float64))).item();
}

TEST(EveryOp, MatchesPyTorchInEveryLayoutOnEveryTarget) {
  const vg::StateDict stored = vg::load_safetensors(VOXGRAD_SOURCE_DIR "/tests/expected/ops.safetensors");
  Inputs given = {
      .x = {}, .other = {}, .unit = {}, .gate = {}, .weight = {}, .bias = {}, .labels = stored.at("labels")};
  for (const auto& [name, values] : given.floats()) *values = stored.at(name);

  for_each_simd_target([&] {
    for (const auto& [dtype, tolerance] : {std::pair(DType::Float64, 1e-7), std::pair(DType::Float32, 1e-5)}) {
      for (const Layout layout : layouts) {
        const Inputs inputs = converted(given, dtype, layout);
        for (const Case& use : all_cases()) {
          const vg::StateDict results = results_of(use, inputs, layout, cosine_upstream);
          const auto is_its_own = [&](const auto& entry) { return entry.first.starts_with(use.name + "."); };
          EXPECT_EQ(std::ssize(results), std::ranges::count_if(stored, is_its_own)) << use.name;
          for (const auto& [name, got] : results) {
            EXPECT_TRUE(is_close(got, stored.at(use.name + "." + name), tolerance))
                << use.name << " " << name << ", " << vg::to_string(dtype) << ", layout " << static_cast<int>(layout);
          }
        }
      }
    }
  });
}

// Along a random direction v, sum(dy * y) changes at the rate sum(v * dx).
TEST(EveryOp, MatchesFiniteDifferencesOnViews) {
  constexpr double step = 1e-7;
  for (const Layout layout : {Layout::ChannelSlice, Layout::Scrambled}) {
    const Inputs inputs = converted(random_inputs({2, 6, 3, 4, 5}), DType::Float64, layout);
    for (const Case& use : all_cases()) {
      const vg::StateDict results = results_of(use, inputs, layout);
      const Tensor dy = random_upstream(results.at("y").shape()).to(DType::Float64);
      Inputs moved = inputs;
      for (const auto& [name, values] : moved.floats()) {
        if (use.mixes_constants ? name != "x" : !results.contains("d" + name)) continue;
        const Tensor start = *values;
        const Tensor direction = vg::randn(start.shape(), DType::Float64);
        *values = start + direction * step;
        const Tensor ahead = use.run(moved);
        *values = start - direction * step;
        const Tensor rate = vg::sum((ahead - use.run(moved)) * dy) / (2 * step);
        *values = start;
        EXPECT_TRUE(is_close(vg::sum(results.at("d" + name) * direction), rate, 1e-5)) << use.name << " d" << name;
      }
    }
  }
}

// A case as a function of a few numbers: each moves one input along a random direction, and the result is one
// weighted sum of y. That keeps the Jacobians small, and still every element of every input takes part.
class AlongDirections {
 public:
  explicit AlongDirections(const Case& use) : use_(use) {
    const vg::StateDict results = results_of(use, start_, Layout::Contiguous);
    for (const auto& [name, values] : start_.floats()) {
      if (!results.contains("d" + name) || (use.mixes_constants && name != "x")) continue;
      directions_[name] = vg::randn(values->shape(), DType::Float64);
    }
  }

  std::int64_t size() const { return std::ssize(directions_); }

  Tensor operator()(const std::vector<Tensor>& steps) const {
    Inputs moved = start_;
    std::int64_t next = 0;
    for (const auto& [name, values] : moved.floats()) {
      if (directions_.contains(name)) *values = *values + directions_.at(name) * steps[0].select(0, next++);
    }
    const Tensor y = use_.run(moved);
    return vg::sum(vg::tanh(y * 0.3) * random_upstream(y.shape()).to(DType::Float64));
  }

 private:
  const Case& use_;
  Inputs start_ = converted(random_inputs({2, 4, 3, 4, 5}), DType::Float64, Layout::ChannelsLast);
  vg::StateDict directions_;
};

TEST(EveryOp, PassesGradgradcheck) {
  for (const Case& use : all_cases()) {
    const AlongDirections f(use);
    if (f.size() == 0) continue;
    const vg::GradcheckResult result =
        vg::gradgradcheck(f, {vg::zeros({f.size()}, DType::Float64)}, {.eps = 1e-7, .rtol = 1e-5});
    EXPECT_TRUE(result) << use.name << ": " << result;
  }
}

TEST(EveryOp, HasTheSameGradientWhenItIsRecordedAndARightThirdDerivative) {
  for (const Case& use : all_cases()) {
    const AlongDirections f(use);
    if (f.size() == 0) continue;
    const auto derivative = [&](int order, double at, bool records_the_last = false) {
      const Tensor step = vg::full({}, at, DType::Float64).set_requires_grad();
      vg::Tape tape;
      Tensor y = f({step.expand({f.size()})});
      for (int i = 1; i <= order; ++i) y = tape.grad(y, {step}, {.create_graph = i < order || records_the_last})[0];
      return y.detach();
    };
    EXPECT_TRUE(is_close(derivative(1, 0, true), derivative(1, 0), 1e-10)) << use.name;
    EXPECT_TRUE(is_close(derivative(3, 0), (derivative(2, 1e-7) - derivative(2, -1e-7)) / 2e-7, 1e-4)) << use.name;
  }
}

// Against the definition: row n is the gradient of sample n's part of the result. A case may be refused, since many mix
// the samples, but the count shows that most are not.
TEST(EveryOp, HasRightPerSampleGradientsOrIsRefused) {
  std::size_t checked = 0;
  for (const Case& use : all_cases()) {
    Inputs inputs = converted(random_inputs({2, 4, 3, 4, 5}), DType::Float64, Layout::ChannelsLast);
    const Tensor batch = inputs.x.set_requires_grad();
    const Tensor gain = vg::rand({5}, DType::Float64).set_requires_grad();
    vg::Tape tape;
    inputs.x = batch * gain;
    inputs.unit = vg::sigmoid(inputs.x);
    const Tensor y = use.run(inputs);
    if (!y.requires_grad() || use.mixes_constants) continue;
    const Tensor loss = vg::sum(y * random_upstream(y.shape()).to(y.dtype()));
    Tensor rows;
    try {
      rows = tape.per_sample_grads(loss, {gain}, {.batch = batch})[0];
    } catch (const vg::Error& error) {
      EXPECT_NE(std::string(error.what()).find("mixes"), std::string::npos) << use.name << ": " << error.what();
      continue;
    }
    EXPECT_TRUE(is_close(rows, vg::sum(tape.grad(loss, {inputs.x})[0] * batch, {1, 2, 3}), 1e-9)) << use.name;
    ++checked;
  }
  EXPECT_GT(checked, all_cases().size() / 2);
}

TEST(EveryOp, InHalfPrecisionFollowsFloat32OnTheSameValues) {
  for (const auto& [dtype, tolerance] : {std::pair(DType::Float16, 0.004), std::pair(DType::BFloat16, 0.03)}) {
    for (const Layout layout : {Layout::ChannelsLast, Layout::Scrambled}) {
      Inputs given = random_inputs({2, 18, 3, 4, 5});
      given.unit =
          vg::where(vg::abs(given.unit - 0.3) < 0.01, 0.5, given.unit);  // one case compares with a rounded 0.3
      const Inputs halves = converted(given, dtype, layout);
      const Inputs floats = converted(halves, DType::Float32, layout);
      for (const Case& use : all_cases()) {
        const vg::StateDict wanted = results_of(use, floats, layout);
        for (const auto& [name, got] : results_of(use, halves, layout)) {
          const bool stays_float32 =
              name == "y" && (use.name.find("loss") != std::string::npos ||
                              use.name.find("entropy") != std::string::npos || use.name.starts_with("affine"));
          const bool is_float = vg::is_floating_point(wanted.at(name).dtype());
          const auto sums = {"sum", "mean", "var", "std", "norm", "cumsum", "scatter_add"};
          const bool widens = name == "y" && dtype == DType::Float16 &&
                              std::ranges::any_of(sums, [&](const char* op) { return use.name.starts_with(op); });
          EXPECT_EQ(got.dtype(), is_float && !stays_float32 && !widens ? dtype : wanted.at(name).dtype())
              << use.name << " " << name;
          if (vg::max(got != wanted.at(name)).item() == 0) continue;
          EXPECT_LT(relative_error(got, wanted.at(name)), tolerance)
              << use.name << " " << name << " " << vg::to_string(dtype);
        }
      }
    }
  }
}

// Each shape spans several tasks and blocks, and ends in part of a vector.
class LargeVolume : public testing::TestWithParam<vg::Shape> {};
INSTANTIATE_TEST_SUITE_P(EveryOp, LargeVolume,
                         testing::Values(vg::Shape{1, 3, 19, 23, 31}, vg::Shape{2, 20, 5, 11, 33},
                                         vg::Shape{1, 137, 7, 5, 9}),
                         [](const auto& each) { return std::to_string(each.param[1]) + "Channels"; });

TEST_P(LargeVolume, Float32InOtherLayoutsMatchesContiguousFloat64OnEveryTarget) {
  const Inputs given = random_inputs(GetParam());
  const Inputs plain = converted(given, DType::Float64, Layout::Contiguous);
  const std::array others = {std::pair(converted(given, DType::Float32, Layout::ChannelsLast), Layout::ChannelSlice),
                             std::pair(converted(given, DType::Float32, Layout::ChannelSlice), Layout::Contiguous)};
  for (const Case& use : all_cases()) {
    const vg::StateDict wanted = results_of(use, plain, Layout::ChannelsLast);
    for_each_simd_target([&] {
      for (const auto& [inputs, dy_layout] : others) {
        for (const auto& [name, got] : results_of(use, inputs, dy_layout)) {
          if (vg::max(got != wanted.at(name).to(got.dtype())).item() == 0) continue;
          EXPECT_LT(largest_error(got, wanted.at(name)), 2e-5) << use.name << " " << name;
        }
      }
    });
  }
}

TEST_P(LargeVolume, ThreadsChangeNoBit) {
  const Inputs inputs = converted(random_inputs(GetParam()), DType::Float32, Layout::ChannelsLast);
  for (const Case& use : all_cases()) {
    vg::StateDict alone;
    with_threads(1, [&] { alone = results_of(use, inputs, Layout::ChannelsLast); });
    with_threads(2, [&] {
      for (const auto& [name, got] : results_of(use, inputs, Layout::ChannelsLast)) {
        EXPECT_TRUE(is_identical(got, alone.at(name))) << use.name << " " << name;
      }
    });
  }
}

}  // namespace
