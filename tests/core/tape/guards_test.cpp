// Ways to get a wrong gradient, and how each is made right or loud.
#include <thread>
#include <voxgrad/voxgrad.hpp>

#include "support/expect.hpp"
#include "support/logged.hpp"

namespace {

using vg::Tensor;

Tensor parameter(std::initializer_list<double> values) { return vg::tensor(values).set_requires_grad(); }

TEST(InPlace, AResultThatWasWrittenToAndThenUsedIsRefused) {
  const std::vector<std::function<void(Tensor)>> writes = {[](const Tensor& y) { y.slice(0, 0, 1).fill_(0); },
                                                           [](Tensor y) {
                                                             y.copy_(vg::tensor({3, 6}));
                                                           },  // the values that it has
                                                           [](const Tensor& y) { y.detach().select(0, 1).fill_(0); },
                                                           [](Tensor y) { y.data<float>()[0] = 0; },
                                                           [](const Tensor& y) { vg::init::uniform_(y); }};
  for (const auto& write : writes) {
    const Tensor w = parameter({1, 2});
    vg::Tape tape;
    const Tensor y = w * 3;
    const Tensor earlier_view = y.unsqueeze(0);
    write(y);
    EXPECT_TRUE(throws([&] { tape.backward(vg::sum(y)); }, {"sum", "where", "cat"}));
    EXPECT_TRUE(throws([&] { tape.backward(vg::sum(earlier_view + 1)); }, {"add", "where", "cat"}));
    EXPECT_TRUE(throws([&] { tape.backward(y, vg::ones({2})); }, {"where", "cat"}));
    EXPECT_FALSE(w.grad().defined());
  }
}

TEST(InPlace, WritesThatChangeNoGradientAreAllowed) {
  Tensor w = parameter({1, 2});
  vg::Tape tape;
  Tensor y = w * 3;
  EXPECT_EQ(y.data<float>()[1], 6);  // a pointer that could write, but only reads
  const Tensor view = w.unsqueeze(0);
  w.fill_(5);  // the parameter itself
  const Tensor loss = vg::sum(y) + vg::sum(view);
  y.fill_(0);  // after its last use
  tape.backward(loss);
  EXPECT_TRUE(is_close(w.grad(), vg::tensor({4, 4})));
}

TEST(InPlace, CopyingFromAResultIsRefusedUnlessItIsDetached) {
  const Tensor w = parameter({1, 2});
  vg::Tape tape;
  Tensor out = vg::zeros({2});
  for (const Tensor& source : {w * 3, w, w.slice(0, 0, 2)}) {
    EXPECT_TRUE(throws([&] { out.copy_(source); }, {"copy_", "detach()", "where", "cat"}));
  }
  EXPECT_TRUE(throws([&] { vg::parallel_for(2, [&](std::int64_t /*task*/) { out.copy_(w * 3); }); }, {"copy_"}));
  EXPECT_TRUE(is_close(out, vg::zeros({2})));
  tape.backward(vg::sum(out.copy_((w * 3).detach()) * w));
  EXPECT_TRUE(is_close(w.grad(), vg::tensor({3, 6})));
}

TEST(InPlace, AnInputMayBeRefilledThroughAnEarlierPointer) {
  Tensor owned = vg::empty({1});
  float outside = 0;
  for (const auto& [x, buffer] : {std::pair(owned, owned.data<float>()), {vg::from_blob(&outside, {1}), &outside}}) {
    const Tensor w = parameter({1});
    vg::Tape tape;
    Tensor loss = vg::zeros({});
    for (const float value : {1.0F, 10.0F}) {
      *buffer = value;
      loss = loss + vg::sum(w * x.unsqueeze(0));
    }
    tape.backward(loss);
    EXPECT_EQ(w.grad().item(), 11);
  }
}

TEST(InPlace, AResultThatIsWrittenToThroughAnEarlierPointerIsRefusedWhereItChanged) {
  const Tensor w = parameter({1, 2});
  Tensor values = vg::tensor({3, 6});
  auto* const pointer = values.data<float>();
  vg::Tape tape;
  const Tensor y = vg::record("triple", {w}, values, {}, [](vg::Backward& back) { back.give(0, back.dy() * 3); });
  pointer[1] = 0;
  EXPECT_TRUE(throws([&] { tape.backward(vg::sum(y)); }, {"sum", "written to"}));
  tape.backward(vg::sum(y.select(0, 0)));
  EXPECT_TRUE(is_close(w.grad(), vg::tensor({3, 0})));
}

TEST(InPlace, ReadingASavedTensorThroughAPointerIsHarmless) {
  Tensor w = parameter({2});
  vg::Tape tape;
  const Tensor loss = w * w;
  EXPECT_EQ(*w.data<float>(), 2);
  tape.backward(loss);
  EXPECT_EQ(w.grad().item(), 4);
}

TEST(InPlace, OrdinaryTrainingWarnsOfNothing) {
  vg::Sequential net(vg::Conv3d(1, 2, 1), vg::BatchNorm3d(2), vg::MaxPool3d(2), vg::Flatten(), vg::Linear(2, 1));
  const auto step = [&] {
    vg::Tape tape;
    tape.backward(vg::mean(vg::pad(net(vg::randn({1, 1, 2, 2, 2})), {1, 0})));
    for (Tensor w : net.parameters()) w.copy_(w - 0.1 * w.grad());
  };
  EXPECT_EQ(lines_logged_by([&] { step(), step(); }), std::vector<std::string>());
}

TEST(InPlace, AGradientHookCannotSpoilAnotherGradient) {
  Tensor a = parameter({1});
  const Tensor b = parameter({2});
  {
    const auto remove = a.register_hook([](Tensor gradient) { return gradient.fill_(7); });
    vg::Tape tape;
    tape.backward(a + b);  // which hands one tensor to both
    EXPECT_EQ(a.grad().item(), 7);
    EXPECT_EQ(b.grad().item(), 1);
  }
  vg::Tape tape;
  const Tensor y = a * b;
  y.register_hook([&](const Tensor& /*gradient*/) { return a.fill_(0), Tensor(); });
  EXPECT_TRUE(throws([&] { tape.backward(y); }, {"has changed", "mul"}));
}

TEST(InPlace, ConvertingAModuleBeforeBackwardIsRefused) {
  vg::Bias layer(1);
  vg::Tape tape;
  const Tensor loss = layer(vg::ones({1, 1}));
  layer.to(vg::DType::Float64);
  EXPECT_TRUE(throws([&] { tape.backward(loss); }, {"dtype", "add_bias"}));
}

TEST(Tape, RefusesAPenaltyOnAGradientThatIsAConstant) {
  const Tensor w = parameter({2});
  const Tensor x = parameter({3});
  vg::Tape tape;
  {
    vg::Tape inner;
    inner.backward(w * x);
  }
  w.zero_grad();
  const Tensor rows = tape.per_sample_grads(vg::sum(w * vg::ones({2, 1})), {w})[0];
  for (const Tensor& slope : {x.grad(), tape.grad(w * x, {x})[0], rows}) {
    const Tensor penalty = vg::pow(vg::sum(slope) - 1, 2);
    EXPECT_TRUE(throws([&] { tape.backward(penalty); }, {"create_graph"}));
    EXPECT_TRUE(throws([&] { tape.backward(w + penalty); }, {"add", "create_graph", "detach()"}));
  }
  tape.backward(w * x.grad().detach());
  EXPECT_EQ(w.grad().item(), 2);
}

TEST(Tape, RefusesALossThatNeedsOpsFromATaskOrAnotherThread) {
  for (const int threads : {1, 2}) {
    const Tensor w = parameter({1});
    vg::Tape tape;
    const Tensor recorded = w * 2;
    std::vector<Tensor> parts(4);
    vg::parallel_for(2, threads, [&](std::int64_t n, int /*worker*/) { parts[n] = (n == 0 ? w : recorded) * 3 + 1; });
    std::thread([&] { parts[2] = w * 3, parts[3] = recorded * 3; }).join();
    for (const Tensor& part : parts) {
      EXPECT_TRUE(throws([&] { tape.backward(vg::sum(part * 2) + w); }, {"add", "parallel_for", "detach()"}));
    }
    {
      const vg::NoGrad constants;
      vg::parallel_for(2, threads, [&](std::int64_t n, int /*worker*/) { parts[n] = w * 3; });
    }
    tape.backward((parts[0] + parts[1] + parts[2].detach()) * w);
    EXPECT_EQ(w.grad().item(), 9);
  }
}

TEST(Tape, ATaskHasItsCallersModesAndMayHaveATapeOfItsOwn) {
  const vg::Tape outer;
  const vg::Autocast half(vg::DType::BFloat16);
  const vg::NameScope scope("net");
  vg::parallel_for(8, 2, [&](std::int64_t n, int /*worker*/) {
    EXPECT_EQ(vg::Autocast::current(), vg::DType::BFloat16);
    EXPECT_EQ(vg::NameScope::current(), "net");
    const Tensor w = parameter({1});
    vg::Tape own;
    own.backward(w * n);
    EXPECT_EQ(w.grad().item(), n);
  });
  EXPECT_TRUE(outer.entries().empty());
}

TEST(Tape, AParameterThatWasReshapedOrConvertedBeforeItGetsItsGradient) {
  const std::vector<std::function<Tensor(const Tensor&)>> forms = {
      [](const Tensor& w) { return w.reshape({4}); }, [](const Tensor& w) { return vg::flatten(w.transpose(0, 1)); },
      [](const Tensor& w) { return w.contiguous().channels_last(); },
      [](const Tensor& w) { return w.transpose(0, 1).contiguous(); },
      [](const Tensor& w) { return w.to(vg::DType::Float64).unsqueeze(0); }};
  for (const auto& form : forms) {
    const Tensor w = vg::ones({2, 2}).set_requires_grad();
    const Tensor early = form(w);
    vg::Tape tape;
    tape.backward(vg::sum(early * 3));
    EXPECT_TRUE(is_close(w.grad(), vg::full({2, 2}, 3)));
  }
}

TEST(Tape, RefusesACopyOfAParameterThatIsOutOfDate) {
  Tensor w = parameter({1, 2});
  const Tensor wide = w.to(vg::DType::Float64);
  const Tensor own = w.to(vg::DType::Float64).set_requires_grad();
  w.fill_(0);
  const vg::Tape tape;
  EXPECT_TRUE(throws([&] { vg::sum(wide); }, {"has changed since", "detach()"}));
  EXPECT_TRUE(own.is_leaf());
}

TEST(Tape, RecordsNothingOnceItIsSpent) {
  const Tensor w = vg::ones({1000}).set_requires_grad();
  vg::Tape tape;
  tape.backward(vg::sum(w * w));
  const std::int64_t before = vg::memory_stats().allocated;
  EXPECT_FALSE(vg::is_grad_enabled() || vg::exp(w * w).requires_grad());
  EXPECT_EQ(tape.entries().size(), 2U);
  EXPECT_EQ(vg::memory_stats().allocated, before);
}

}  // namespace
