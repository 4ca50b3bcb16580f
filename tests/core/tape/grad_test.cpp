#include <voxgrad/voxgrad.hpp>

#include "support/expect.hpp"

namespace {

using vg::Tensor;

Tensor parameter(std::initializer_list<double> values) { return vg::tensor(values).set_requires_grad(); }

Tensor square(const Tensor& x, bool higher_order) {
  const vg::RecordOptions kept = {.saved = {x}, .higher_order = higher_order};
  return vg::record("square", {x}, x.detach() * x.detach(), kept,
                    [](vg::Backward& back) { back.give(0, 2 * back.dy() * back.saved(0)); });
}

TEST(Grad, ReturnsGradientsAndLeavesTheTapeUsable) {
  const Tensor a = parameter({2});
  const Tensor b = parameter({5});
  vg::Tape tape;
  const Tensor product = a * b;
  const Tensor y = product * a;
  const std::size_t entries = tape.entries().size();
  const std::vector<Tensor> found = tape.grad(y, {b, product, a, y, a});
  EXPECT_TRUE(is_close(vg::cat(found), vg::tensor({4, 2, 20, 1, 20})));
  EXPECT_EQ(tape.grad(y, {a}, {.dy = vg::tensor({10})})[0].item(), 200);
  EXPECT_FALSE(found[0].requires_grad() || a.grad().defined());
  EXPECT_EQ(tape.entries().size(), entries);
  tape.backward(y);
  EXPECT_EQ(a.grad().item(), 20);
  EXPECT_TRUE(throws([&] { tape.grad(y, {a}); }, {"grad", "once a tape"}));
}

TEST(Grad, DifferentiatesItsOwnResults) {
  const Tensor x = parameter({3});
  vg::Tape tape;
  Tensor y = x * x * x * x;
  for (const double derivative : {108, 108, 72, 24}) {
    y = tape.grad(y, {x}, {.create_graph = true})[0];
    EXPECT_EQ(y.item(), derivative);
  }
}

TEST(Grad, ASavedOutputComesBackAsARecordedValue) {
  const Tensor x = parameter({0});
  vg::Tape tape;
  tape.backward(tape.grad(vg::exp(2 * x), {x}, {.create_graph = true})[0]);
  EXPECT_EQ(x.grad().item(), 4);
}

TEST(Grad, AParameterWhoseSecondDerivativeIsZeroGetsZeros) {
  const Tensor x = parameter({1});
  const Tensor w = parameter({3});
  const Tensor b = parameter({1});
  vg::Tape tape;
  tape.backward(tape.grad(vg::relu(w * x + b), {x}, {.create_graph = true})[0]);
  EXPECT_EQ(w.grad().item(), 1);
  EXPECT_EQ(b.grad().item(), 0);
}

TEST(Grad, PassesThroughAUsersOpOnlyIfItSaysSo) {
  const Tensor x = parameter({3});
  vg::Tape tape;
  EXPECT_EQ(tape.grad(square(x, false), {x})[0].item(), 6);
  EXPECT_TRUE(throws([&] { tape.grad(square(x, false), {x}, {.create_graph = true}); }, {"square", "higher_order"}));
  EXPECT_EQ(tape.grad(tape.grad(square(x, true), {x}, {.create_graph = true})[0], {x})[0].item(), 2);
}

TEST(Grad, SaysWhatIsWrongWithItsArguments) {
  const Tensor x = parameter({1, 2});
  const Tensor unused = parameter({1});
  vg::Tape tape;
  const Tensor y = vg::sum(x);
  EXPECT_TRUE(throws([&] { tape.grad(x * 2, {x}); }, {"one element", ".dy"}));
  EXPECT_TRUE(throws([&] { tape.grad(y, {x.detach()}); }, {"input 0", "set_requires_grad"}));
  EXPECT_TRUE(throws([&] { tape.grad(y, {x, unused}); }, {"input 1", "allow_unused"}));
  EXPECT_FALSE(tape.grad(y, {unused}, {.allow_unused = true})[0].defined());
}

TEST(Gradgradcheck, FindsAHookThatHidesAValueFromTheTape) {
  const auto careless = [](const std::vector<Tensor>& in) {
    return vg::record("square", in, in[0].detach() * in[0].detach(), {.saved = {in[0].detach()}, .higher_order = true},
                      [](vg::Backward& back) { back.give(0, 2 * back.dy() * back.saved(0)); });
  };
  const Tensor x = vg::tensor({1, 2}, vg::DType::Float64);
  EXPECT_TRUE(vg::gradcheck(careless, {x}));
  EXPECT_EQ(vg::gradgradcheck(careless, {x}).wrong, 2);
  EXPECT_TRUE(vg::gradgradcheck([](const auto& in) { return square(in[0], true); }, {x}));
}

}  // namespace
