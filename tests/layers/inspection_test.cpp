// The ways to look inside: summaries, printed tapes, graphs and gradcheck.
#include <sstream>
#include <voxgrad/voxgrad.hpp>

#include "support/expect.hpp"

namespace {

template <class Printable>
std::string text_of(const Printable& thing) {
  std::ostringstream out;
  out << thing;
  return out.str();
}

// ---- summary

// Two branches, and ops that belong to no layer.
struct Branches : vg::Module {
  vg::Conv3d& near = add("near", vg::Conv3d(1, 2, 3, {.padding = 1}));
  vg::Conv3d& far = add("far", vg::Conv3d(1, 2, {1, 3, 3}, {.padding = {0, 2, 4}, .dilation = {1, 2, 4}}, vg::no_bias));
  vg::Sequential& head =
      add("head", vg::Sequential(vg::BatchNorm3d(2), vg::Dropout(), vg::Flatten(), vg::Linear(96, 5)));

  vg::Tensor forward(const vg::Tensor& x) override {
    const vg::Tensor first = near(x);
    return head(vg::max_pool3d(first + far(x), 2));
  }
};

TEST(Summary, ByHand) {
  Branches net;
  // near: 2 * 27 * 2 * 384 voxels.  far: 2 * 9 * 2 * 384.  The pooling adds 1 to the wider branch's field.
  EXPECT_EQ(text_of(vg::summary(net, {1, 1, 4, 8, 12})),
            "layer          type         output shape      parameters   FLOPs  receptive field\n"
            "(whole model)  Branches     (1, 5)                   563  56,256  4x8x12\n"
            "  near         Conv3d       (1, 2, 4, 8, 12)          56  41,472  3x3x3\n"
            "  far          Conv3d       (1, 2, 4, 8, 12)          18  13,824  1x5x9\n"
            "  head         Sequential   (1, 5)                   489     960  4x8x12\n"
            "    head.0     BatchNorm3d  (1, 2, 2, 4, 6)            4       0  4x6x10\n"
            "    head.1     Dropout      (1, 2, 2, 4, 6)            0       0  4x6x10\n"
            "    head.2     Flatten      (1, 96)                    0       0  4x8x12\n"
            "    head.3     Linear       (1, 5)                   485     960  4x8x12\n");
}

TEST(Summary, LeavesEverythingAsItWasEvenIfItFails) {
  vg::Sequential net(vg::BatchNorm3d(1), vg::Lambda([](const vg::Tensor& x) { return x + vg::rand({2}); }),
                     vg::Dropout());
  net[2].eval();
  vg::Generator before = vg::default_generator();
  const vg::Tape callers;
  vg::summary(net, {2, 1, 2, 2, 2});
  EXPECT_TRUE(throws([&] { vg::summary(net, {2, 1, 2, 2, 3}); }, {"(2, 1, 2, 2, 3)"}));

  EXPECT_EQ(vg::default_generator().next(), before.next());
  EXPECT_TRUE(net[0].is_training());
  EXPECT_FALSE(net[2].is_training());
  EXPECT_EQ(net.state_dict().at("0.running_var").item(), 1);
  EXPECT_TRUE(callers.entries().empty());
}

// The widest stretch of W on which the gradient of one output voxel is not zero. With weights of one, nothing cancels.
std::int64_t measured_field(vg::Module& net, const vg::Shape& shape) {
  for (const vg::Tensor& parameter : net.parameters()) vg::init::ones_(parameter);
  std::int64_t widest = 0;
  for (std::int64_t shift = 0; shift < 8; ++shift) {
    const vg::Tensor x = vg::ones(shape).set_requires_grad();
    vg::Tape tape;
    const vg::Tensor y = net(x);
    tape.backward(vg::sum(y.select(-1, y.size(-1) / 2 + shift)));
    const std::vector<bool> reached = (vg::sum(x.grad().reshape({-1, shape.back()}), 0) != 0).to_vector<bool>();
    const auto end = std::find(reached.rbegin(), reached.rend(), true).base();
    widest = std::max<std::int64_t>(widest, end - std::find(reached.begin(), reached.end(), true));
  }
  return widest;
}

TEST(Summary, ReceptiveFieldsMatchTheGradientsReach) {
  const auto expect_match = [](vg::Sequential net, const vg::Shape& shape = {1, 1, 4, 4, 120}) {
    const vg::Shape field = vg::summary(net, shape).rows[0].receptive_field;
    ASSERT_EQ(field.size(), shape.size() - 2) << net;
    EXPECT_EQ(field.back(), measured_field(net, shape)) << net;
  };
  const auto conv = [](std::int64_t stride) { return vg::Conv3d(1, 1, 3, {.stride = stride, .padding = 1}); };
  expect_match(
      vg::Sequential(conv(2), vg::AvgPool3d(2), conv(1), vg::ConvTranspose3d(1, 1, 4, {.stride = 4}), conv(1)));
  expect_match(
      vg::Sequential(conv(3), vg::ConvTranspose3d(1, 1, 4, {.stride = 3, .padding = 1, .dilation = 2}), conv(1)));
  for (const auto mode :
       {vg::InterpolateMode::Nearest, vg::InterpolateMode::NearestExact, vg::InterpolateMode::Trilinear}) {
    expect_match(vg::Sequential(conv(2), vg::Upsample({.scale_factor = 3, .mode = mode}), conv(1)));
  }
  expect_match(vg::Sequential(conv(1), vg::AdaptiveAvgPool3d({1, 1, 50})));
  expect_match(vg::Sequential(conv(1), vg::Lambda([](const vg::Tensor& x) {
                                return x * vg::mean(x, {2, 3, 4}, true);
                              })));
  expect_match(
      vg::Sequential(conv(1), vg::Lambda([](const vg::Tensor& x) { return x.slice(4, 0, -5) + x.slice(4, 5, 120); })));
  expect_match(vg::Sequential(conv(1), vg::Lambda([](const vg::Tensor& x) {
                                return x + vg::pad(x.slice(4, 0, -7), {7, 0});
                              })));
  expect_match(vg::Sequential(
      vg::Lambda([](const vg::Tensor& x) { return vg::flip(vg::cumsum(vg::flip(vg::cumsum(x, 4), 4), 4), 4); })));
  expect_match(vg::Sequential(vg::Conv2d(1, 1, 5), vg::AvgPool2d(2), vg::Conv2d(1, 1, {1, 5})), {1, 1, 6, 120});
}

TEST(Summary, CountsConnectedPairsAndSeesThroughCheckpoints) {
  vg::Conv3d wired(2, 2, 3, {.connections = {"O X", "O O"}});
  const vg::SummaryRow row = vg::summary(wired, {1, 2, 3, 3, 3}).rows.at(0);
  EXPECT_EQ(row.parameters, 3 * 27 + 2);
  EXPECT_EQ(row.flops, 2 * 3 * 27);

  vg::UNet3d plain({.widths = {2, 2}});
  vg::UNet3d checkpointed({.widths = {2, 2}, .checkpoint = true});
  EXPECT_EQ(text_of(vg::summary(checkpointed, {1, 1, 4, 4, 4})), text_of(vg::summary(plain, {1, 1, 4, 4, 4})));
}

TEST(Summary, GivesNoFieldWhereAxesMoveOrAnOpIsNotBuiltIn) {
  vg::Lambda own(
      [](const vg::Tensor& x) { return vg::record("relu", {x}, x, {.higher_order = true}, [](vg::Backward&) {}); });
  EXPECT_TRUE(vg::summary(own, {1, 1, 4, 4, 4}).rows[0].receptive_field.empty());
  vg::Lambda swapped([](const vg::Tensor& x) { return x.transpose(1, 4); });
  vg::Conv3d channels_last(2, 2, 3, {.data_layout = "NDHWC"});
  EXPECT_TRUE(vg::summary(swapped, {1, 4, 4, 4, 4}).rows[0].receptive_field.empty());
  EXPECT_TRUE(vg::summary(channels_last, {1, 4, 4, 4, 2}).rows[0].receptive_field.empty());
}

// ---- Tapes

TEST(TapePrinting, IsATableOfEntries) {
  vg::Sequential net(vg::Bias(2));
  const vg::Tensor x = vg::ones({200, 2}).set_name("x");
  vg::Tape tape;
  vg::softmax(net(x), 1);
  EXPECT_EQ(text_of(tape),
            "#  module  op        inputs                outputs      saved bytes  settings\n"
            "0  0       add_bias  x (200, 2), bias (2)  %2 (200, 2)            0\n"
            "1          softmax   %2 (200, 2)           %3 (200, 2)        1,600  axis=1\n"
            "2 entries, 1,600 bytes saved\n");
}

TEST(TapeGraph, ShowsSmallValuesAndGradients) {
  const vg::Tensor w = vg::full({}, 3).set_requires_grad().set_name("w");
  vg::Tape tape;
  tape.backward(w * w);
  const std::string dot = tape.to_dot();
  for (const char* part :
       {R"(v0 [label="w\nvalue 3\ngrad 6")", R"(v1 [label="value 9\ngrad 1")", "v0 -> op0;", "op0 -> v1;"}) {
    EXPECT_NE(dot.find(part), std::string::npos) << part << " is not in\n" << dot;
  }
}

TEST(TapeGraph, NestsModulesAndKeepsNamesAsText) {
  vg::Module outer;
  vg::Sequential& inner = outer.add("a\"}{<b>&lt;\\N", vg::Sequential(vg::Bias(1)));
  vg::Tape tape;
  inner(vg::ones({1, 1}));
  const std::string dot = tape.to_dot();
  EXPECT_NE(dot.find(R"(  subgraph cluster0 {
    label="a\"}{<b>&amp;lt;\\N";
    subgraph cluster1 {
      label="0";
      op0 [label="add_bias")"),
            std::string::npos)
      << dot;
}

// ---- gradcheck

vg::Tensor doubles(std::initializer_list<double> values, const vg::Shape& shape) {
  return vg::tensor(values, shape, vg::DType::Float64);
}

// a * b, whose hook is wrong about b where a is negative.
vg::Tensor faulty_product(const std::vector<vg::Tensor>& x) {
  return vg::record("faulty", x, x[0].detach() * x[1].detach(), {.saved = x}, [](vg::Backward& back) {
    back.give(0, back.dy() * back.saved(1));
    back.give(1, back.dy() * vg::abs(back.saved(0)));
  });
}

TEST(Gradcheck, NamesTheWorstElement) {
  const vg::Tensor b = doubles({1, 2, 3, 4}, {2, 2});
  EXPECT_EQ(text_of(vg::gradcheck(faulty_product, {b, b})), "gradcheck: all 32 derivatives are right");
  const vg::GradcheckResult result = vg::gradcheck(faulty_product, {doubles({1, -1, -3, 4}, {2, 2}), b});
  EXPECT_FALSE(result);
  EXPECT_EQ(text_of(result),
            "gradcheck: wrong in 2 of 32 derivatives. The worst is of the output at (1, 0) by input 1 at "
            "(1, 0): backward gives 3 and finite differences give -3, so it is off by 6");
}

TEST(Gradcheck, CatchesAMissingOrNaNGradient) {
  EXPECT_FALSE(vg::gradcheck([](const auto& x) { return x[0].detach() * 2; }, {doubles({1}, {1})}));
  EXPECT_FALSE(vg::gradcheck([](const auto& x) { return vg::sqrt(x[0]); }, {doubles({-1}, {1})}));
  EXPECT_TRUE(vg::gradcheck([](const auto& x) { return x[0]; }, {doubles({1}, {1}).expand({3})}));
}

TEST(Gradcheck, ChecksAModuleWithDropoutAndLeavesItAsItWas) {
  vg::Sequential net(vg::Linear(3, 4), vg::Dropout(), vg::Tanh());
  const vg::Tensor weight = net.to(vg::DType::Float64).parameters()[0];
  const vg::Tensor before = weight.clone();
  weight.set_grad(before);
  const vg::Tensor x = vg::randn({2, 3}, vg::DType::Float64);
  const vg::GradcheckResult result = vg::gradcheck([&](const auto&) { return net(x); }, net.parameters());
  EXPECT_TRUE(result) << result;
  EXPECT_EQ(result.checked, (12 + 4) * 8);
  EXPECT_TRUE(is_identical(weight, before));
  EXPECT_TRUE(is_identical(weight.grad(), before));
  EXPECT_FALSE(net.parameters()[1].grad().defined());
}

TEST(Gradcheck, RefusesWhatItCannotCheck) {
  const auto same = [](const std::vector<vg::Tensor>& x) { return x[0]; };
  EXPECT_TRUE(throws([&] { (void)vg::gradcheck(same, {vg::ones({2})}); }, {"input 0", "float32", "Float64"}));
  EXPECT_TRUE(throws([&] { (void)vg::gradcheck(same, {vg::arange(2)}); }, {"float64", "none"}));
  EXPECT_TRUE(
      throws([&] { (void)vg::gradcheck(same, {vg::ones({10000}, vg::DType::Float64)}); }, {"100000000", "smaller"}));
}

}  // namespace
