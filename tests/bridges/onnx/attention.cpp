// Attention that an exporter took apart runs as one op, and nodes that only look like it keep their meaning.
#include <algorithm>

#include "bridges/onnx/models.hpp"

namespace {

using Nodes = std::vector<vg::onnx_bridge::Node>;

// The model's result and gradients are the formula's. Returns whether it ran the attention kernel.
bool runs_as_attention(const Nodes& nodes, const vg::StateDict& initializers, const vg::Shape& shape,
                       const std::function<vg::Tensor(const vg::Tensor& x, vg::StateDict& weights)>& formula) {
  const ScratchFolder folder;
  vg::OnnxModel net(write_model(folder, nodes, initializers));
  const vg::Tensor x = vg::randn(shape).set_requires_grad();
  vg::StateDict weights = initializers;
  std::vector<vg::Tensor> inputs = {x};
  for (const auto& [name, parameter] : net.named_parameters()) inputs.push_back(weights[name] = parameter);
  vg::Tape tape;
  const vg::Tensor y = net(x);
  const bool is_fused = std::ranges::count(tape.entries(), "scaled_dot_product_attention", &vg::TapeEntry::name) > 0;
  const vg::Tensor want = formula(x, weights);
  EXPECT_TRUE(is_close(y, want, 1e-5));
  const vg::Tensor dy = vg::randn_like(want);
  const std::vector<vg::Tensor> found = tape.grad(y, inputs, {.dy = dy});
  const std::vector<vg::Tensor> wanted = tape.grad(want, inputs, {.dy = dy});
  for (std::size_t i = 0; i < inputs.size(); ++i) EXPECT_TRUE(is_close(found[i], wanted[i], 1e-4)) << i;
  return is_fused;
}

// Two samples of three windows, with two heads.
TEST(OnnxAttention, TakesInABiasAndTheMaskOfShiftedWindows) {
  const auto runs_fused = [](const vg::Shape& bias, const vg::Shape& by_window, const vg::Shape& mask,
                             std::int64_t axis) {
    const Nodes nodes = {{"Transpose", {"x"}, {"turned"}, {{"perm", vg::Shape{0, 1, 3, 2}}}},
                         {"MatMul", {"x", "turned"}, {"scores"}},
                         {"Div", {"scores", "root"}, {"scaled"}},
                         {"Add", {"bias", "scaled"}, {"biased"}},
                         {"Reshape", {"biased", "by_window"}, {"windows"}},
                         {"Add", {"windows", "mask"}, {"masked"}},
                         {"Reshape", {"masked", "again"}, {"all"}},
                         {"Softmax", {"all"}, {"p"}, {{"axis", axis}}},
                         {"Cast", {"p"}, {"cast"}, {{"to", std::int64_t{1}}}},
                         {"MatMul", {"cast", "x"}, {"y"}}};
    const vg::StateDict initializers = {{"root", vg::full({}, 2)},
                                        {"bias", vg::randn(bias)},
                                        {"mask", vg::randn(mask)},
                                        {"by_window", whole_numbers(by_window)},
                                        {"again", whole_numbers({-1, 2, 5, 5})}};
    return runs_as_attention(nodes, initializers, {6, 2, 5, 4}, [&](const vg::Tensor& x, vg::StateDict& w) {
      const vg::Tensor scores = vg::matmul(x, x.transpose(2, 3)) / w["root"] + w["bias"];
      return vg::matmul(vg::softmax((scores.reshape(by_window) + w["mask"]).reshape({6, 2, 5, 5}), axis), x);
    });
  };
  EXPECT_TRUE(runs_fused({1, 2, 5, 5}, {2, 3, 2, 5, 5}, {1, 3, 1, 5, 5}, -1));
  EXPECT_TRUE(runs_fused({5}, {12, 5, 5}, {12, 1, 5}, 3));
  EXPECT_FALSE(runs_fused({1, 2, 5, 5}, {2, 3, 2, 5, 5}, {1, 3, 1, 5, 5}, 2));
  EXPECT_FALSE(runs_fused({6, 1, 5, 5}, {2, 3, 2, 5, 5}, {1, 3, 1, 5, 5}, -1));
  EXPECT_FALSE(runs_fused({1, 2, 5, 5}, {6, 2, 25}, {25}, -1));
}

TEST(OnnxAttention, IsFoundInEinsums) {
  const auto runs_fused = [](const std::string& second, bool is_turned) {
    const Nodes nodes = {{"Einsum", {"x", "key"}, {"scores"}, {{"equation", std::string("blxd,blyd->blxy")}}},
                         {"Mul", {"scores", "scale"}, {"scaled"}},
                         {"Softmax", {"scaled"}, {"p"}},
                         {"Einsum", {"p", "x"}, {"y"}, {{"equation", second}}}};
    const vg::StateDict initializers = {{"key", vg::randn({1, 2, 5, 4})}, {"scale", vg::rand({2, 1, 1})}};
    return runs_as_attention(nodes, initializers, {1, 2, 5, 4}, [&](const vg::Tensor& x, vg::StateDict& w) {
      const vg::Tensor p = vg::softmax(vg::matmul(x, w["key"].transpose(2, 3)) * w["scale"], -1);
      return vg::matmul(is_turned ? p.transpose(2, 3) : p, x);
    });
  };
  EXPECT_TRUE(runs_fused("bhxy,bhyd->bhxd", /*is_turned=*/false));
  EXPECT_FALSE(runs_fused("bhyx,bhyd->bhxd", /*is_turned=*/true));
}

TEST(OnnxAttention, LetsAnEinsumBroadcastTheAxisThatItSums) {
  const Nodes nodes = {{"Einsum", {"x", "key"}, {"scores"}, {{"equation", std::string("bxd,byd->bxy")}}},
                       {"Softmax", {"scores"}, {"p"}},
                       {"Einsum", {"p", "value"}, {"y"}, {{"equation", std::string("bxy,byd->bxd")}}}};
  const vg::StateDict initializers = {{"key", vg::randn({2, 6, 4})}, {"value", vg::randn({2, 6, 3})}};
  EXPECT_FALSE(runs_as_attention(nodes, initializers, {2, 5, 1}, [](const vg::Tensor& x, vg::StateDict& w) {
    return vg::matmul(vg::softmax(vg::matmul(x.expand({2, 5, 4}), w["key"].transpose(1, 2)), -1), w["value"]);
  }));
}

TEST(OnnxAttention, TakesInTheScaleOfTheQuery) {
  const Nodes nodes = {{"Constant", {}, {"scale"}, {{"value", vg::full({}, 0.25)}}},
                       {"Mul", {"x", "scale"}, {"query"}},
                       {"MatMul", {"query", "x"}, {"scores"}},
                       {"Softmax", {"scores"}, {"p"}},
                       {"MatMul", {"p", "query"}, {"y"}}};
  EXPECT_TRUE(runs_as_attention(nodes, {}, {2, 3, 3}, [](const vg::Tensor& x, vg::StateDict& /*weights*/) {
    return vg::matmul(vg::softmax(vg::matmul(x / 4, x), -1), x / 4);
  }));
}

TEST(OnnxAttention, LeavesWeightsThatSomethingElseReads) {
  const Nodes nodes = {{"MatMul", {"x", "x"}, {"scores"}},
                       {"Softmax", {"scores"}, {"p"}},
                       {"MatMul", {"p", "weight"}, {"product"}},
                       {"Add", {"bias", "product"}, {"linear"}},
                       {"Add", {"linear", "p"}, {"y"}}};
  const vg::StateDict initializers = {{"weight", vg::randn({3, 3})}, {"bias", vg::randn({3})}};
  EXPECT_FALSE(runs_as_attention(nodes, initializers, {2, 3, 3}, [](const vg::Tensor& x, vg::StateDict& w) {
    const vg::Tensor p = vg::softmax(vg::matmul(x, x), -1);
    return vg::matmul(p, w["weight"]) + w["bias"] + p;
  }));
}

}  // namespace
