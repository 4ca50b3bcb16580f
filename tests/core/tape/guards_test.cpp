// Ways to get a wrong gradient, and how each is made right or loud.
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

TEST(InPlace, CopyingFromAResultWarnsOnce) {
  const vg::NameScope scope("copier");
  const Tensor w = parameter({1, 2});
  const std::vector<std::string> lines = lines_logged_by([&] {
    for (int step = 0; step < 2; ++step) {
      w.zero_grad();
      vg::Tape tape;
      const Tensor out = vg::zeros({3});
      out.slice(0, 0, 2).copy_(w * 3);
      tape.backward(vg::sum(out) + vg::sum(w));
    }
  });
  EXPECT_TRUE(is_close(w.grad(), vg::tensor({1, 1})));
  ASSERT_EQ(lines.size(), 1U);
  for (const char* word : {"detach", "where", "cat"}) EXPECT_NE(lines[0].find(word), std::string::npos) << lines[0];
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

TEST(Tape, WarnsOfAPenaltyOnAnInnerTapesGradient) {
  const Tensor w = parameter({2});
  const auto step = [&](bool detaches) {
    vg::Tape outer;
    const Tensor x = parameter({3});
    {
      vg::Tape inner;
      inner.backward(w * x);
    }
    outer.backward(w + vg::pow(vg::sum(detaches ? x.grad().detach() : x.grad()) - 1, 2));
  };
  {
    vg::Tape tape;
    const Tensor forgotten = tape.grad(w * w, {w})[0];
    EXPECT_TRUE(throws([&] { tape.backward(forgotten * forgotten); }, {"create_graph"}));
  }
  EXPECT_TRUE(lines_logged_by([&] { step(true); }).empty());
  const std::vector<std::string> lines = lines_logged_by([&] { step(false), step(false); });
  ASSERT_EQ(lines.size(), 1U);
  EXPECT_NE(lines[0].find("tape.grad"), std::string::npos);
}

}  // namespace
