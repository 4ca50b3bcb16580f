#include <voxgrad/voxgrad.hpp>

#include "support/expect.hpp"
#include "support/machine.hpp"

namespace {

using vg::Tensor;
using Loss = std::function<Tensor(const Tensor& x)>;

Tensor parameter(const vg::Shape& shape) { return vg::randn(shape).set_requires_grad(); }

// One pass over the batch against one pass for each sample. `loss` sums over the samples.
void expect_as_one_by_one(const Loss& loss, const Tensor& x, const std::vector<Tensor>& parameters) {
  vg::Tape tape;
  const Tensor total = loss(x);
  std::vector<Tensor> got;
  std::vector<Tensor> serial;
  with_threads(2, [&] { got = tape.per_sample_grads(total, parameters); });
  with_threads(1, [&] { serial = tape.per_sample_grads(total, parameters); });
  for (std::int64_t n = 0; n < x.size(0); ++n) {
    const std::vector<Tensor> want = tape.grad(loss(x.slice(0, n, n + 1)), parameters);
    for (std::size_t i = 0; i < want.size(); ++i) {
      EXPECT_TRUE(is_close(got[i].select(0, n), want[i], 2e-4)) << parameters[i].name() << ' ' << i << ", sample " << n;
      EXPECT_TRUE(is_identical(got[i], serial[i]));
      EXPECT_FALSE(parameters[i].grad().defined());
    }
  }
}

Tensor total(const Tensor& y) { return vg::sum(vg::tanh(y)); }

// Every size is 3, like the batch, so that no axis can be told by its size.
TEST(PerSampleGrads, CoverEveryLayerWithParameters) {
  vg::Sequential net(vg::Conv3d(3, 3, 3, {.padding = 1, .connections = {"O X O", "O O X", "X O O"}}),
                     vg::InstanceNorm3d(3, {.affine = true, .activation = vg::Activation::leaky_relu()}),
                     vg::ConvTranspose3d(3, 3, 2, {.stride = 2, .groups = 3}), vg::PReLU(3), vg::MaxPool3d(2),
                     vg::GroupNorm(1, 3, {.activation = vg::Activation::relu()}), vg::Bias(3), vg::BatchNorm3d(3),
                     vg::Lambda([](const Tensor& x) { return vg::mean(x, 2); }), vg::Conv2d(3, 3, 1),
                     vg::ConvTranspose2d(3, 3, 1), vg::Linear(3, 3), vg::LayerNorm(3), vg::Flatten(),
                     vg::Linear(27, 3));
  net.eval();
  for (const std::int64_t batch : {3, 1}) {
    const Tensor x = vg::randn({batch, 3, 3, 3, 3});
    expect_as_one_by_one([&](const Tensor& input) { return total(net(input)); }, x, net.parameters());
    expect_as_one_by_one([&](const Tensor& input) { return total(vg::checkpoint(net, input)); }, x, net.parameters());
    expect_as_one_by_one([&](const Tensor& input) { return total(net(input)); }, x, net[-1].parameters());
  }
}

TEST(PerSampleGrads, FollowTheSamplesThroughHandWrittenModels) {
  const Tensor w = parameter({3, 3});
  const Tensor v = parameter({3});
  const Tensor mask = vg::rand({3, 3});
  const auto scale = [](const Tensor& x, const Tensor& factor) {  // an op of the user's own
    return vg::record("scale", {x, factor}, x.detach() * factor.detach(), {.saved = {x, factor}},
                      [](vg::Backward& back) {
                        back.give(0, back.dy() * back.saved(1));
                        back.give(1, vg::sum(back.dy() * back.saved(0), {0, 1}));
                      });
  };
  const std::vector<Loss> losses = {
      [&](const Tensor& x) { return total(x * w + v); },
      [&](const Tensor& x) { return total(vg::linear(vg::linear(x, w * mask, v), vg::softmax(w, 1))); },
      [&](const Tensor& x) {
        return total(vg::matmul(vg::matmul(x, w).permute({1, 0, 2}) / v, v));
      },
      [&](const Tensor& x) {
        return total(vg::linear((x * v).reshape({-1, 3}), w).reshape({-1}));
      },
      [&](const Tensor& x) { return total(vg::matmul(w, vg::matmul(x * v, (x + v).transpose(1, 2)))); },
      [&](const Tensor& x) {
        return total(vg::linear(vg::cat({v.expand({x.size(0), 1, 3}), x}, 1), w));
      },
      [&](const Tensor& x) {
        return total(scale(vg::linear(x, w), v)) * 2 - vg::sum(vg::amax(x * v, {1, 2})) / 3;
      },
      [&](const Tensor& x) {
        return total(vg::scaled_dot_product_attention(vg::linear(x, w), x * v, x, {.is_causal = true}));
      },
      [&](const Tensor& x) {
        return total(vg::topk(vg::cumsum(x * v, 1), 2).values * vg::norm(vg::linear(x, w), 2, 2, true));
      },
      [&](const Tensor& x) {
        return total(vg::linear(vg::index_select(w, 0, vg::flatten(vg::argmax(x, 2))).reshape({-1, 3, 3}), w, v));
      },
      [&](const Tensor& x) {
        const Tensor logits = vg::pad(vg::linear(x, w, v), {1, -1});
        const Tensor labels = vg::argmax(x, 1);
        return vg::cross_entropy(logits, labels, {.reduction = vg::Reduction::Sum}) +
               vg::dice_loss(logits, labels, {.batch = false}) * x.size(0);
      }};
  for (std::size_t i = 0; i < losses.size(); ++i) {
    SCOPED_TRACE(i);
    expect_as_one_by_one(losses[i], vg::randn({3, 3, 3}), {w, v});
  }
}

TEST(PerSampleGrads, FollowAPermuteWhoseAxesAreNegative) {
  vg::Linear linear(3, 3);
  const auto loss = [&](const Tensor& x) {
    const Tensor samples_last = linear(x.permute({-3, -1, -2})).permute({-2, -1, -3});
    return total(linear(samples_last.permute({-1, 0, 1})));
  };
  expect_as_one_by_one(loss, vg::randn({3, 3, 3}), linear.parameters());
}

TEST(PerSampleGrads, AreRefusedWhereTheBatchIsInDoubtUntilItIsNamed) {
  vg::Linear linear(3, 3);
  const Tensor atlas = vg::randn({1, 4, 3});
  const Tensor table = vg::randn({5, 3});
  const std::vector<Loss> losses = {
      [&](const Tensor& x) {
        const Tensor fixed = linear(atlas);
        return total(linear(x) - fixed);
      },
      [&](const Tensor& x) {
        const Tensor keys = linear(table);
        return total(vg::linear(vg::tanh(x * linear.bias), keys) + vg::sum(linear(table)));
      },
      [&](const Tensor& x) { return total(x.unsqueeze(2) - linear(table)); },
      [&](const Tensor& x) {
        return total(linear(table).expand({x.size(0), 4, 5, 3}) * x.unsqueeze(2));
      },
      [&](const Tensor& x) { return total(vg::matmul(x.unsqueeze(1), linear(table).unsqueeze(2))); },
      [&](const Tensor& x) { return vg::sum(x * vg::mean(linear(table), 0)); },
      [&](const Tensor& x) { return total(linear(x.transpose(0, 1))); },
      [&](const Tensor& x) { return total(linear(vg::relu(x.transpose(0, 1).contiguous()) * 2)); },
      [&](const Tensor& x) { return total(linear(x.slice(1, 0, 1).transpose(0, 1))); },
      [&](const Tensor& x) {
        return total(linear(x.reshape({-1, 3})));
      }};
  for (const Loss& loss : losses) {
    const Tensor x = vg::randn({4, 4, 3});
    vg::Tape tape;
    EXPECT_TRUE(throws([&] { tape.per_sample_grads(loss(x), linear.parameters()); }, {"not clear", ".batch"}));
    const Tensor rows = tape.per_sample_grads(loss(x.set_requires_grad()), {linear.weight}, {.batch = x})[0];
    ASSERT_EQ(rows.size(0), 4);
    EXPECT_TRUE(is_close(rows.select(0, 2), tape.grad(loss(x.slice(0, 2, 3)), {linear.weight})[0], 2e-4));
  }
  const auto with_atlas = [&](const Tensor& x) {
    const Tensor moving = linear(x);
    return total(moving - linear(atlas));
  };
  expect_as_one_by_one(with_atlas, vg::randn({4, 4, 3}), linear.parameters());
}

TEST(PerSampleGrads, AreRefusedForDataThatWasPermutedBeforeTheTape) {
  vg::Linear linear(3, 3);
  const Tensor x = vg::randn({4, 4, 3});
  const Tensor tokens_first = x.transpose(0, 1).contiguous() * 2;
  const Tensor plane = vg::randn({3, 1}).transpose(0, 1);
  const std::vector<Tensor> batches = {tokens_first.detach(), vg::stack({plane, plane}), x.reshape({-1, 3})};
  for (const Tensor& batch : batches) {
    expect_as_one_by_one([&](const Tensor& input) { return total(linear(input)); }, batch, linear.parameters());
  }
  vg::Tape tape;
  const Tensor loss = total(linear(tokens_first));
  EXPECT_TRUE(throws([&] { tape.per_sample_grads(loss, linear.parameters()); }, {"not clear", "permute"}));
}

TEST(PerSampleGrads, NeverTakeAnOwnOpForTheBuiltInOneOfItsName) {
  vg::Linear linear(3, 3);
  vg::Tape tape;
  const Tensor y = linear(vg::randn({3, 3}));
  const Tensor reversed = vg::record("relu", {y}, vg::flip(y.detach(), 0), {.higher_order = true},
                                     [](vg::Backward& back) { back.give(0, vg::flip(back.dy(), 0)); });
  EXPECT_TRUE(throws([&] { tape.per_sample_grads(total(reversed), linear.parameters()); }, {"relu mixes"}));
}

TEST(PerSampleGrads, NameTheOpThatMixesTheSamples) {
  vg::Sequential net(vg::Linear(3, 3), vg::BatchNorm1d(3));
  const Tensor x = vg::randn({3, 3});
  const auto reversed = [](const Tensor& y) {
    return vg::record("reversed", {y}, vg::flip(y.detach(), 0), {},
                      [](vg::Backward& back) { back.give(0, vg::flip(back.dy(), 0)); });
  };
  vg::Tape tape;
  const Tensor y = net[0](x);
  const std::vector<std::pair<Tensor, std::string>> losses = {
      {total(net(x)), "batch_norm in 1"},
      {total(vg::softmax(y, 0)), "softmax"},
      {total(y - vg::mean(y, 0)), "mean"},
      {total(y + y.transpose(0, 1)), "add"},
      {total(vg::matmul(y, y.transpose(0, 1))), "matmul"},
      {vg::sqrt(vg::sum(y * y)), "sqrt"},
      {vg::dice_loss(y, vg::arange(3)), ".batch = false"},
      {total(reversed(y)), "reversed"},
      {total(y) + vg::sum(net.parameters()[0]), "belongs to no sample"}};
  for (const auto& each : losses) {
    EXPECT_TRUE(throws([&] { tape.per_sample_grads(each.first, net.parameters()); }, {each.second}));
  }
}

}  // namespace
