#include <cmath>
#include <sstream>
#include <voxgrad/voxgrad.hpp>

#include "support/expect.hpp"

namespace {

vg::Tensor parameter(std::initializer_list<double> values) { return vg::tensor(values).set_requires_grad(true); }

/// An op as a user writes it.
vg::Tensor cube(const vg::Tensor& x) {
  const vg::Tensor y = [&] {
    const vg::NoGrad unrecorded;
    return x * x * x;
  }();
  return vg::record("cube", {x}, y, {.saved = {x}},
                    [](vg::Backward& back) { back.give(0, back.dy() * 3 * back.saved(0) * back.saved(0)); });
}

TEST(Tape, DifferentiatesByHand) {
  const vg::Tensor a = parameter({2});
  const vg::Tensor b = parameter({5});
  vg::Tape tape;
  tape.backward(a * b + cube(a));
  EXPECT_EQ(a.grad().item(), 5 + 12);
  EXPECT_EQ(b.grad().item(), 2);

  ASSERT_EQ(tape.entries().size(), 3U);
  EXPECT_EQ(tape.values()[tape.entries().back().outputs[0]].elements, std::vector<double>{18});
}

TEST(Tape, GradientsAddUpOverTapesUntilZeroed) {
  const vg::Tensor x = parameter({1, 2});
  vg::Tensor first;
  for (int i = 0; i < 2; ++i) {
    vg::Tape tape;
    tape.backward(vg::sum(x * x));
    if (i == 0) first = x.grad();
  }
  EXPECT_TRUE(is_close(x.grad(), vg::tensor({4, 8})));
  EXPECT_TRUE(is_close(first, vg::tensor({2, 4})));
  x.zero_grad();
  EXPECT_FALSE(x.grad().defined());
}

TEST(Tape, NeverWritesToDyAndNoLeavesShareAGradient) {
  const vg::Tensor a = parameter({1, 2});
  const vg::Tensor b = parameter({3, 4});
  const vg::Tensor c = parameter({5, 6});
  const vg::Tensor dy = vg::tensor({1, 10});
  vg::Tape tape;
  tape.backward(a + b + a + c, dy);
  b.grad().fill_(0);
  EXPECT_TRUE(is_close(dy, vg::tensor({1, 10})));
  EXPECT_TRUE(is_close(a.grad(), vg::tensor({2, 20})));
  EXPECT_TRUE(is_close(c.grad(), vg::tensor({1, 10})));
}

TEST(Tape, RecordsNothingWithoutATapeOrUnderNoGrad) {
  const vg::Tensor x = parameter({1});
  EXPECT_FALSE((x * 2).requires_grad());
  const vg::Tape tape;
  {
    const vg::NoGrad pause;
    EXPECT_FALSE((x * 2).requires_grad());
    EXPECT_FALSE(x.slice(0, 0, 1).requires_grad());
  }
  EXPECT_FALSE((x.detach() * 2).requires_grad());
  EXPECT_TRUE(tape.entries().empty());
  EXPECT_TRUE((x * 2).requires_grad());
}

TEST(Tape, OnlyViewsMadeBeforeItReachTheirParameter) {
  const vg::Tensor w = vg::tensor({1, 2, 3, 4}, {2, 2}).set_requires_grad(true);
  const vg::Tensor view = w.permute({1, 0}).slice(0, 1, 2);  // 2, 4
  const vg::Tensor constant = w.contiguous() * 1;
  for (int round = 1; round <= 2; ++round) {
    vg::Tape tape;
    tape.backward(vg::sum(view * view) + vg::sum(constant));
    EXPECT_TRUE(is_close(w.grad(), vg::tensor({0, 4, 0, 8}, {2, 2}) * round));
  }
}

TEST(Tape, AResultThatOutlivesItIsAConstant) {
  const vg::Tensor x = parameter({3});
  vg::Tensor old;
  {
    const vg::Tape tape;
    old = x * x;
    EXPECT_TRUE(throws([&] { old.grad(); }, {"grad", "leaves"}));
  }
  vg::Tape tape;
  tape.backward(old * x);
  EXPECT_EQ(x.grad().item(), 9);
}

TEST(Tape, TheInnermostRecordsAndRefusesAnOuterResult) {
  const vg::Tensor x = parameter({3});
  vg::Tape outer;
  const vg::Tensor y = x * x;
  {
    vg::Tape inner;
    EXPECT_TRUE(throws([&] { y* x; }, {"outer tape", "detach()"}));
    inner.backward(y.detach() * x);
  }
  EXPECT_EQ(outer.entries().size(), 1U);
  outer.backward(y);
  EXPECT_EQ(x.grad().item(), 9 + 6);
}

TEST(Tape, SaysWhatToDoWhenBackwardIsMisused) {
  const vg::Tensor x = parameter({1, 2});
  const vg::Tensor early = vg::sum(x);
  vg::Tape tape;
  const vg::Tensor y = x * 2;
  EXPECT_TRUE(throws([&] { tape.backward(early); }, {"before the forward pass"}));
  EXPECT_TRUE(throws([&] { tape.backward(y); }, {"one element", "(2)"}));
  EXPECT_TRUE(throws([&] { tape.backward(y, vg::ones({3})); }, {"(2)", "(3)"}));
  tape.backward(vg::sum(y));
  EXPECT_TRUE(throws([&] { tape.backward(vg::sum(y)); }, {"once a tape", "sum several losses"}));
}

TEST(Tape, RefusesASavedTensorThatChangedThroughAnyView) {
  vg::Tensor x = parameter({1, 2});
  vg::Tape tape;
  const vg::Tensor loss = vg::sum(cube(x));
  x.detach().slice(0, 1, 2).data<float>()[0] = 7;
  EXPECT_TRUE(throws([&] { tape.backward(loss); }, {"changed", "cube"}));
  EXPECT_FALSE(x.grad().defined());

  const vg::Tensor again = vg::sum(cube(x));
  EXPECT_EQ(x.data<const float>()[1], 7);
  tape.backward(again);
  EXPECT_TRUE(is_close(x.grad(), vg::tensor({3, 147})));
}

TEST(Tape, RefusesAGradientOfTheWrongShape) {
  const vg::Tensor x = parameter({1, 2});
  vg::Tape tape;
  const vg::Tensor y = vg::record("mine", {x}, vg::ones({}), {}, [](vg::Backward& back) { back.give(0, back.dy()); });
  EXPECT_TRUE(throws([&] { tape.backward(y); }, {"mine, input 0", "(2)", "()"}));
}

TEST(Tape, AnOutputThatNothingUsedHasAZeroGradient) {
  const vg::Tensor x = parameter({1});
  vg::Tape tape;
  const auto twins =
      vg::record_many("twins", {x}, {x, x}, {}, [](vg::Backward& back) { back.give(0, back.dy(0) + back.dy(1)); });
  tape.backward(twins[1] * 4);
  EXPECT_EQ(x.grad().item(), 4);
  EXPECT_TRUE(x.is_leaf());
}

TEST(Tape, HooksWatchAndChangeGradients) {
  const vg::Tensor x = parameter({3});
  const auto remove = x.register_hook([](const vg::Tensor& gradient) { return gradient * 10; });
  for (const double want : {120, 12}) {
    x.zero_grad();
    vg::Tape tape;
    const vg::Tensor y = x * x;
    double seen = 0;
    y.register_hook([&](const vg::Tensor& gradient) {
      seen = gradient.item();
      return vg::Tensor();
    });
    tape.backward(y + y);
    EXPECT_EQ(seen, 2);
    EXPECT_EQ(x.grad().item(), want);
    remove();
  }
}

TEST(Tape, BackwardCanBeWatchedEntryByEntry) {
  const vg::Tensor x = parameter({2});
  vg::Tape tape;
  std::ostringstream log;
  tape.watch([&](const vg::TapeEntry& entry, const auto& dy, const auto& dx) {
    log << entry.name << ' ' << dy[0].item() << '>' << dx[0].item() << ' ';
  });
  tape.backward(cube(cube(x)));
  EXPECT_EQ(log.str(), "cube 1>192 cube 192>2304 ");
}

TEST(Tape, AMillionEntriesNeedNoStack) {
#ifdef VOXGRAD_SANITIZED
  constexpr int entries = 50000;  // a million take two minutes there
#else
  constexpr int entries = 1000000;
#endif
  const vg::Tensor x = parameter({1});
  vg::Tape tape;
  vg::Tensor y = x;
  for (int i = 0; i < entries; ++i) {
    y = vg::record("same", {y}, y, {.saved = {y}}, [](vg::Backward& back) { back.give(0, back.dy()); });
  }
  tape.backward(y);
  EXPECT_EQ(x.grad().item(), 1);
}

TEST(Tape, KeepsOnlySavedTensorsAndFreesThemAsBackwardPasses) {
  constexpr std::int64_t bytes = 400000;
  const vg::Tensor x = vg::ones({bytes / 4}).set_requires_grad(true);
  const std::int64_t before = vg::memory_stats().allocated;
  const auto tensors_held = [&] { return (vg::memory_stats().allocated - before) / bytes; };
  for (int round = 0; round < 3; ++round) {
    const vg::Tape never_run;
    vg::sum(cube(cube(x + 1 + 1)));
    EXPECT_EQ(tensors_held(), 2);
  }
  vg::Tape tape;
  const vg::Tensor loss = vg::sum(cube(cube(x + 1)));
  tape.backward(loss);
  EXPECT_EQ(tensors_held(), 1);  // x's gradient
}

TEST(Tape, RandomGraphsOfViewsAndSharedTensorsMatchFiniteDifferences) {
  for (std::uint64_t seed = 0; seed < 40; ++seed) {
    const auto graph = [seed](const std::vector<vg::Tensor>& leaves) {
      vg::Generator random(seed);
      std::vector<vg::Tensor> nodes = leaves;
      for (int i = 0; i < 12; ++i) {
        const vg::Tensor a = nodes[random.below(std::ssize(nodes))];
        const vg::Tensor b = nodes[random.below(std::ssize(nodes))];
        const std::int64_t axis = random.below(3);
        switch (random.below(7)) {
          case 0: nodes.push_back(a + b); break;
          case 1: nodes.push_back(vg::tanh(a) * b); break;
          case 2: nodes.push_back(a.permute(vg::randperm(3, random).to_vector<std::int64_t>())); break;
          case 3: nodes.push_back(vg::cat({a.slice(axis, 0, 3, 2), b.slice(axis, 1, 2)}, axis)); break;
          case 4: nodes.push_back(a.select(axis, 1).unsqueeze(0).expand({3, 3, 3})); break;
          case 5: nodes.push_back(a.reshape({9, 3}).transpose(0, 1).reshape({3, 3, 3})); break;
          default: nodes.push_back(a.channels_last().clone());
        }
      }
      return nodes.back() + nodes.end()[-2] * nodes.end()[-3];
    };
    vg::manual_seed(seed);
    const auto leaf = [] { return vg::randn({3, 3, 3}, vg::DType::Float64).set_requires_grad(true); };
    EXPECT_TRUE(vg::gradcheck(graph, {leaf(), leaf()})) << "seed " << seed;
  }
}

}  // namespace
