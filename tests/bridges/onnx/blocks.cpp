// A convolution takes in the norm, Concat, Pad or 1x1x1 convolution before it, and the sum after it. A sum takes in
// norms.
#include "models.hpp"

namespace {

void expect_same_bits(vg::OnnxModel& net, const auto& by_hand, const vg::Shape& shape) {
  SCOPED_TRACE(vg::to_string(shape));
  const auto gradient = [](auto& function, const vg::Tensor& images) {
    const vg::Tensor x = images.clone().set_requires_grad(true);
    vg::Tape tape;
    return tape.grad(vg::sum(vg::sin(function(x))), {x})[0];
  };
  const vg::Tensor planar = vg::randn(shape);
  for (const vg::Tensor& x : {planar, planar.channels_last()}) {
    for (int call = 0; call < 3; ++call) EXPECT_TRUE(is_identical(net(x), by_hand(x)));
    EXPECT_LT(relative_error(gradient(net, x), gradient(by_hand, x)), 1e-6);
  }
}

// y = conv(cat(n, x)) + r, where n = conv(relu(norm(x))) + r, and r = -x has the given layout.
void expect_block_agrees(const vg::Shape& shape) {
  const ScratchFolder folder;
  const std::int64_t c = shape[1];
  const vg::StateDict weights = {{"g", vg::randn({c})},
                                 {"b", vg::randn({c})},
                                 {"w1", vg::randn({c, c, 3, 3, 3}) * 0.1},
                                 {"w2", vg::randn({c, 2 * c, 1, 1, 1})}};
  vg::OnnxModel net(write_model(folder,
                                {{"Neg", {"x"}, {"r"}},
                                 {"InstanceNormalization", {"x", "g", "b"}, {"normed"}},
                                 {"Relu", {"normed"}, {"active"}},
                                 {"Conv", {"active", "w1", "b"}, {"c1"}, {{"pads", vg::Shape(6, 1)}}},
                                 {"Add", {"r", "c1"}, {"n"}},
                                 {"Concat", {"n", "x"}, {"both"}, {{"axis", std::int64_t{1}}}},
                                 {"Conv", {"both", "w2"}, {"c2"}},
                                 {"Add", {"c2", "r"}, {"y"}}},
                                weights));
  const auto by_hand = [&](const vg::Tensor& x) {
    const vg::Tensor active = vg::relu(vg::instance_norm(x, weights.at("g"), weights.at("b")));
    const vg::Tensor n = vg::conv3d(active, weights.at("w1"), weights.at("b"), {.padding = 1}) - x;
    return vg::conv3d(vg::cat({n, x}, 1), weights.at("w2")) - x;
  };
  expect_same_bits(net, by_hand, shape);
  EXPECT_EQ(vg::summary(net, shape).rows.back().type, "Conv+Add");
}

TEST(OnnxModel, RunsAWholeBlockInItsConvolutions) {
  expect_block_agrees({2, 16, 13, 17, 19});
  expect_block_agrees({1, 5, 21, 33, 40});
}

// y = leaky_relu(norm(x) + other), where `other` is another norm, a plain tensor, or one that is broadcast.
TEST(OnnxModel, RunsTheEndOfAResidualBlockInOnePass) {
  using vg::onnx_bridge::Node;
  using Branch = std::function<vg::Tensor(const vg::Tensor& x)>;
  const vg::StateDict weights = {{"g", vg::randn({7})}, {"b", vg::randn({7})}};
  const auto norm = [&](const vg::Tensor& x, const char* weight, const char* bias) {
    return vg::instance_norm(x, weights.at(weight), weights.at(bias));
  };
  const std::vector<std::pair<Node, Branch>> branches = {
      {{"InstanceNormalization", {"x", "b", "g"}, {"other"}}, [&](const vg::Tensor& x) { return norm(x, "b", "g"); }},
      {{"Neg", {"x"}, {"other"}}, [](const vg::Tensor& x) { return -x; }},
      {{"ReduceMax", {"x"}, {"other"}}, [](const vg::Tensor& x) { return vg::max(x); }}};
  for (const auto& branch : branches) {
    const ScratchFolder folder;
    vg::OnnxModel net(write_model(folder,
                                  {{"Abs", {"x"}, {"own"}},  // which the result may overwrite
                                   {"InstanceNormalization", {"own", "g", "b"}, {"normed"}},
                                   branch.first,
                                   {"Add", {"other", "normed"}, {"sum"}},
                                   {"LeakyRelu", {"sum"}, {"y"}, {{"alpha", 0.25}}}},
                                  weights));
    const auto by_hand = [&](const vg::Tensor& x) {
      return vg::leaky_relu(branch.second(x) + norm(vg::abs(x), "g", "b"), 0.25);
    };
    for (const vg::Shape& shape : {vg::Shape{2, 7, 21, 22, 23}, {2, 7, 101, 103}, {2, 7, 3, 4, 5}})
      expect_same_bits(net, by_hand, shape);
    EXPECT_EQ(vg::summary(net, {2, 7, 3, 4, 5}).rows.back().type, "SumOfNorms+LeakyRelu");
  }
}

TEST(OnnxModel, AConvolutionTakesInOnlyAPadOfZeros) {
  const vg::Tensor w = vg::randn({3, 2, 3, 3});
  const auto expect_padded = [&](const vg::Shape& pads, double value, const vg::Shape& amounts, const char* last_step) {
    SCOPED_TRACE(vg::to_string(pads));
    const ScratchFolder folder;
    vg::OnnxModel net(write_model(folder,
                                  {{"Pad", {"x", "pads", "value"}, {"padded"}},
                                   {"Conv", {"padded", "w"}, {"y"}, {{"pads", vg::Shape{1, 1, 1, 1}}}}},
                                  {{"pads", whole_numbers(pads)}, {"value", vg::full({}, value)}, {"w", w}}));
    const vg::Tensor x = vg::randn({2, 2 - pads[1], 6, 7});
    EXPECT_TRUE(is_close(net(x), vg::conv2d(vg::pad(x, amounts, {.value = value}), w, {}, {.padding = 1})));
    EXPECT_EQ(vg::summary(net, x.shape()).rows.back().type, last_step);
  };
  expect_padded({0, 0, 1, 2, 0, 0, 0, 5}, 0, {2, 5, 1, 0}, "Conv+Pad");
  expect_padded({0, 0, -2, 2, 0, 0, 0, 5}, 0, {2, 5, -2, 0}, "Conv+Pad");
  expect_padded({0, 1, 1, 2, 0, 0, 0, 5}, 0, {2, 5, 1, 0, 1, 0}, "Conv+Pad");
  expect_padded({0, 0, 1, 2, 0, 0, 0, 5}, 1, {2, 5, 1, 0}, "Conv");
}

TEST(OnnxModel, RunsAPReluInTheNormBeforeIt) {
  for (const vg::Tensor& slope : {vg::full({1, 1, 1, 1}, 0.25), vg::full({1}, -1.5), vg::randn({16, 1, 1, 1})}) {
    const ScratchFolder folder;
    const vg::StateDict weights = {
        {"g", vg::randn({16})}, {"b", vg::randn({16})}, {"slope", slope}, {"w", vg::randn({4, 16, 1, 1, 1})}};
    vg::OnnxModel net(write_model(folder,
                                  {{"InstanceNormalization", {"x", "g", "b"}, {"normed"}},
                                   {"PRelu", {"normed", "slope"}, {"active"}},
                                   {"Conv", {"active", "w"}, {"c"}},
                                   {"InstanceNormalization", {"x", "b", "g"}, {"again"}},
                                   {"PRelu", {"again", "slope"}, {"twice"}},
                                   {"Relu", {"twice"}, {"positive"}},
                                   {"Concat", {"c", "positive"}, {"y"}, {{"axis", std::int64_t{1}}}}},
                                  weights));
    const vg::Tensor x = vg::randn({2, 16, 13, 17, 19});
    const auto by_hand = [&](const vg::Tensor& slopes) {
      const auto active = [&](const char* weight, const char* bias) {
        return vg::prelu(vg::instance_norm(x, weights.at(weight), weights.at(bias)), vg::flatten(slopes));
      };
      return vg::cat({vg::conv3d(active("g", "b"), weights.at("w")), vg::relu(active("b", "g"))}, 1);
    };
    EXPECT_TRUE(is_close(net(x), by_hand(slope)));

    const vg::Tensor own = slope.clone().set_requires_grad(true);
    vg::Tape tape;
    tape.backward(vg::sum(vg::sin(net(x))) + vg::sum(vg::sin(by_hand(own))));
    const auto parameters = net.named_parameters();
    EXPECT_LT(relative_error(vg::StateDict(parameters.begin(), parameters.end()).at("slope").grad(), own.grad()), 1e-5);
  }
}

TEST(OnnxModel, BroadcastsASumAfterAConvolution) {
  const ScratchFolder folder;
  const vg::Tensor w = vg::randn({1, 3, 1, 1, 1});
  vg::OnnxModel net(write_model(
      folder, {{"Neg", {"x"}, {"r"}}, {"Conv", {"x", "w"}, {"c"}}, {"Add", {"c", "r"}, {"y"}}}, {{"w", w}}));
  const vg::Tensor x = vg::randn({2, 3, 4, 5, 6});
  EXPECT_TRUE(is_close(net(x), vg::conv3d(x, w) - x));
}

// "b" has two readers that add to it, of which only one may use its room. "c" outgrows the room that "a" has guessed.
TEST(OnnxModel, GrowsAChainOfConcatsWithoutChangingEarlierResults) {
  const ScratchFolder folder;
  const auto concat = [](const std::string& first, const std::string& second, const std::string& result) {
    return vg::onnx_bridge::Node{"Concat", {first, second}, {result}, {{"axis", std::int64_t{1}}}};
  };
  vg::OnnxModel net(write_model(folder,
                                {{"Neg", {"x"}, {"minus"}},
                                 concat("x", "minus", "a"),
                                 concat("a", "x", "b"),
                                 concat("b", "minus", "one"),
                                 concat("b", "x", "other"),
                                 concat("one", "other", "c"),
                                 concat("c", "a", "y")},
                                {}));
  const vg::Tensor planar = vg::randn({2, 3, 4, 5, 6});
  for (const vg::Tensor& x : {planar, planar.channels_last(), planar.channels_last().transpose(2, 4)}) {
    EXPECT_TRUE(is_identical(net(x), vg::cat({x, -x, x, -x, x, -x, x, x, x, -x}, 1)));
  }

  // Here the chain leaves room over, which the caller does not get.
  vg::OnnxModel roomy(
      write_model(folder, {concat("x", "x", "twice"), concat("x", "twice", "a"), concat("a", "x", "y")}, {}));
  EXPECT_EQ(roomy(planar.channels_last()).strides().back(), 4 * 3);
}

// The first convolution is fused with what lies between the two, which a volume and an image do in different ways.
TEST(OnnxModel, RunsTwoPointwiseConvolutionsTogether) {
  for (const vg::Shape& shape : {vg::Shape{1, 32, 20, 21, 22}, vg::Shape{2, 32, 61, 70}}) {
    const auto weight = [&](std::int64_t outputs, std::int64_t inputs) {
      vg::Shape sizes = {outputs, inputs};
      sizes.resize(shape.size(), 1);
      return vg::randn(sizes);
    };
    vg::StateDict w = {{"w1", weight(32, 32)}, {"w2", weight(64, 32)}, {"w3", weight(32, 64)}, {"b", vg::randn({64})}};
    const ScratchFolder folder;
    vg::OnnxModel net(write_model(folder,
                                  {{"Neg", {"x"}, {"skip"}},
                                   {"Conv", {"x", "w1"}, {"first"}},
                                   {"Add", {"first", "skip"}, {"sum"}},
                                   {"Conv", {"sum", "w2", "b"}, {"wide"}},
                                   {"Relu", {"wide"}, {"hidden"}},
                                   {"Conv", {"hidden", "w3"}, {"narrow"}},
                                   {"Add", {"narrow", "skip"}, {"y"}}},
                                  w));
    const auto conv = [&](const vg::Tensor& x, const std::string& name, const vg::Tensor& bias = {}) {
      return shape.size() == 5 ? vg::conv3d(x, w[name], bias) : vg::conv2d(x, w[name], bias);
    };
    const vg::Tensor x = vg::randn(shape).channels_last();
    EXPECT_TRUE(is_identical(net(x), conv(vg::relu(conv(conv(x, "w1") - x, "w2", w["b"])), "w3") - x));
  }
}

}  // namespace
