// Typed settings, and recording without gradients.
#include "trace.hpp"

#include <voxgrad/voxgrad.hpp>

#include "op_settings.hpp"
#include "support/expect.hpp"

namespace {

TEST(OpSettings, AreTypedAndGiveTheText) {
  const vg::Tensor weight = vg::ones({1, 1, 3, 3, 3}).set_requires_grad();
  const vg::Tape tape;
  const vg::Tensor y = vg::conv3d(vg::ones({1, 1, 4, 4, 4}), weight, {}, {.stride = 2, .padding = 1});
  const vg::Attributes text = {{"kernel", "(3, 3, 3)"}, {"stride", "(2, 2, 2)"}, {"padding", "(1, 1, 1)"}};
  EXPECT_EQ(tape.entries()[0].attributes, text);
  EXPECT_EQ(vg::setting_or<vg::Int3>(tape.entries()[0], "dilation", 0), 1);

  vg::record("own", {y}, y, {.attributes = {{"a", "b"}}, .settings = {{"power", 2.5}}}, [](vg::Backward&) {});
  EXPECT_EQ(tape.entries()[1].attributes, (vg::Attributes{{"a", "b"}, {"power", "2.5"}}));
}

TEST(Trace, FollowsATensorWithoutGradientsUntilItIsWrittenTo) {
  const vg::Tensor x = vg::tensor({1, -2});
  vg::Trace trace({x});
  const vg::NoGrad paused;
  vg::Tensor y = vg::relu(x);
  const vg::Tensor mask = y.detach() > 0;
  ASSERT_EQ(trace.ops.size(), 2);
  EXPECT_EQ(trace.ops[1].inputs[0], trace.ops[0].outputs[0]);
  EXPECT_FALSE(trace.values[trace.id_of(mask)].constant.defined());
  EXPECT_TRUE(trace.values[trace.id_of(y.fill_(0))].constant.defined());
}

TEST(Trace, NotesWhereItsInputsAreLookedAtWithoutAnOp) {
  const vg::Tensor x = vg::ones({2, 3});
  const vg::Trace trace({x});
  const vg::Tensor y = vg::flatten(vg::relu(x));
  EXPECT_EQ(*vg::ones({2}).data<float>(), 1);
  EXPECT_TRUE(trace.looks.empty() && trace.first_read.empty());
  EXPECT_EQ(y.size(0), 6);
  ASSERT_EQ(trace.looks.size(), 1U);
  EXPECT_NE(trace.looks[0].place.find("trace_test.cpp:"), std::string::npos);
  EXPECT_EQ(*y.data<float>(), 1);
  EXPECT_EQ(trace.first_read, "a pointer");
}

}  // namespace
