// MultiheadAttention, Embedding and AveragedModel, against what tests/expected/pieces.py has stored of PyTorch's.
#include <voxgrad/voxgrad.hpp>

#include "support/expect.hpp"
#include "support/stored.hpp"

namespace {

using vg::MultiheadAttention;
using vg::Tensor;

// Loads PyTorch's weights, and compares the result and their gradients.
void expect_match(const std::string& name, vg::Module& layer, const std::function<Tensor(vg::StateDict&)>& run) {
  SCOPED_TRACE(name);
  vg::StateDict want = stored_below("pieces", name + "/");
  layer.load_state_dict(stored_below("pieces", name + "/state/"));
  vg::Tape tape;
  const Tensor y = run(want);
  tape.backward(y, want.at("dy"));
  EXPECT_TRUE(is_close(y, want.at("y"), 1e-5));
  for (const auto& [key, value] : layer.named_parameters())
    EXPECT_TRUE(is_close(value.grad(), want.at("grad/" + key), 1e-5)) << key;
}

void expect_attention(const std::string& name, MultiheadAttention layer) {
  expect_match(name, layer, [&](vg::StateDict& in) {
    return layer(in["query"], in["key"], in["value"], {in["key_padding_mask"], in["attn_mask"]});
  });
}

TEST(MultiheadAttention, MatchesPyTorch) {
  expect_attention("plain", MultiheadAttention(6, 2));
  expect_attention("hidden", MultiheadAttention(6, 2, {}, vg::no_bias));
  expect_attention("added", MultiheadAttention(6, 2, {.kdim = 2, .vdim = 7, .batch_first = true}));
  expect_attention("unbatched", MultiheadAttention(6, 2));
}

TEST(MultiheadAttention, IsCausalWithAndWithoutPadding) {
  MultiheadAttention layer(6, 2, {}, vg::no_bias);
  expect_match("hidden", layer, [&](vg::StateDict& in) {
    return layer(in["query"], in["key"], in["value"], {.key_padding_mask = in["key_padding_mask"], .is_causal = true});
  });
  const Tensor x = vg::randn({4, 3, 6});
  const Tensor future = vg::arange(4) > vg::arange(4).unsqueeze(1);
  EXPECT_TRUE(is_close(layer(x, x, x, {.is_causal = true}), layer(x, x, x, {.attn_mask = future})));
}

TEST(MultiheadAttention, DropsOnlyInTrainingAndRunsHooks) {
  MultiheadAttention layer(6, 2, {.dropout = 0.5});
  int calls = 0;
  layer.register_forward_hook([&](vg::Module&, const Tensor&, const Tensor&) { ++calls; });
  const Tensor x = vg::randn({4, 3, 6});
  EXPECT_FALSE(is_close(layer(x), layer(x)));
  layer.eval();
  EXPECT_TRUE(is_identical(layer(x), layer(x, x, x)));
  EXPECT_EQ(calls, 4);
  EXPECT_EQ(layer.extra_repr(), "6, 2, dropout=0.5");
}

TEST(MultiheadAttention, SaysWhatIsWrong) {
  EXPECT_TRUE(throws([] { MultiheadAttention(6, 4); }, {"multiple of num_heads", "6 and 4"}));
  EXPECT_TRUE(throws([] { MultiheadAttention(6, 0); }, {"num_heads"}));
  EXPECT_TRUE(throws([] { MultiheadAttention(6, 2, {.dropout = 2}); }, {"dropout"}));
  MultiheadAttention layer(6, 2);
  const Tensor x = vg::randn({4, 3, 6});
  const Tensor other = vg::randn({4, 1, 6});
  EXPECT_TRUE(throws([&] { layer(vg::ones({4, 3, 5})); }, {"(L, N, 6)", "(4, 3, 5)"}));
  EXPECT_TRUE(throws([&] { layer(x, other, other); }, {"batch_first is false", "(4, 1, 6)"}));
  EXPECT_TRUE(throws([&] { layer(x, x, x, {.key_padding_mask = vg::ones({4, 3})}); }, {"key_padding_mask", "(3, 4)"}));
  EXPECT_TRUE(throws(
      [&] {
        layer(x, x, x, {.attn_mask = vg::ones({4, 4}, vg::DType::Int32)});
      },
      {"attn_mask", "bool"}));
}

TEST(Embedding, MatchesPyTorch) {
  vg::Embedding layer(5, 3, {.padding_idx = -2});
  EXPECT_TRUE(is_identical(layer(vg::full({}, 3, vg::DType::Int32)), vg::zeros({3})));
  expect_match("embedding", layer, [&](vg::StateDict& in) { return layer(in["indices"]); });
  EXPECT_TRUE(throws([&] { layer(vg::tensor({5}, vg::DType::Int32)); }, {"index 5", "(5, 3)"}));
  EXPECT_TRUE(throws([&] { layer(vg::tensor({1})); }, {"whole numbers"}));
  EXPECT_TRUE(throws([] { vg::Embedding(5, 3, {.padding_idx = 5}); }, {"padding_idx", "5 rows"}));
}

vg::Sequential small_net() { return vg::Sequential(vg::Linear(3, 2), vg::BatchNorm1d(2)); }

TEST(AveragedModel, MatchesPyTorchAcrossAResume) {
  vg::Sequential net = small_net();
  vg::StateDict saved = vg::AveragedModel(small_net(), 0.9).state_dict();
  for (const std::string step : {"0", "1", "2"}) {
    vg::AveragedModel average(small_net(), 0.9);
    average.load_state_dict(saved);
    net.load_state_dict(stored_below("pieces", "average/" + step + "/"));
    const vg::Tape tape;
    average.update_parameters(net);
    EXPECT_TRUE(tape.entries().empty());
    saved = average.state_dict();
  }
  const vg::StateDict want = stored_below("pieces", "average/state/");
  EXPECT_EQ(saved.size(), want.size());
  for (const auto& [key, value] : want) EXPECT_TRUE(is_close(saved.at(key), value)) << key;
}

TEST(AveragedModel, PredictsAndSaysWhatIsWrong) {
  vg::Linear net(3, 2);
  vg::AveragedModel average(vg::Linear(3, 2), 0.5);
  average.update_parameters(net);
  EXPECT_TRUE(is_identical(average(vg::ones({3})), net(vg::ones({3}))));
  EXPECT_TRUE(throws([&] { average.update_parameters(vg::Linear(4, 2)); }, {"update_parameters", "weight", "(2, 4)"}));
  EXPECT_TRUE(throws([] { vg::AveragedModel(vg::ReLU(), 99); }, {"decay", "99"}));
}

}  // namespace
