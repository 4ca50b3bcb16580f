// Attention over long sequences, which runs in blocks of queries, and in half precision.
#include <cmath>
#include <voxgrad/voxgrad.hpp>

#include "support/expect.hpp"

namespace {

using vg::DType;
using vg::Tensor;

Tensor leaf(const vg::Shape& shape) { return vg::randn(shape, DType::Float64).set_requires_grad(); }

// The formula as it stands, with all the scores at once.
Tensor whole(const Tensor& q, const Tensor& k, const Tensor& v, const Tensor& added) {
  return vg::matmul(vg::softmax(vg::matmul(q, k.transpose(-1, -2)) / std::sqrt(q.size(-1)) + added, -1), v);
}

Tensor hiding(const Tensor& allowed) { return vg::where(allowed, 0.0, -INFINITY); }

// Enough scores for several blocks, the last of them with a single query.
class LongAttention : public testing::Test {
 protected:
  static constexpr std::int64_t queries = 8 * 64 + 1;
  static constexpr std::int64_t keys = 700;

  void expect_same(const vg::AttentionOptions& options, const Tensor& added, std::vector<Tensor> inputs = {}) {
    inputs.insert(inputs.end(), {q, k, v});
    vg::Tape tape;
    const Tensor y = vg::scaled_dot_product_attention(q, k, v, options);
    EXPECT_EQ(tape.entries().back().name, "cat");
    const Tensor want = whole(q, k, v, added);
    EXPECT_TRUE(is_close(y, want, 1e-12));
    const Tensor dy = vg::randn_like(y);
    const std::vector<Tensor> found = tape.grad(y, inputs, {.dy = dy});
    const std::vector<Tensor> wanted = tape.grad(want, inputs, {.dy = dy});
    for (std::size_t i = 0; i < inputs.size(); ++i) EXPECT_TRUE(is_close(found[i], wanted[i], 1e-12)) << i;
    const vg::NoGrad predicting;
    EXPECT_TRUE(is_identical(vg::scaled_dot_product_attention(q, k, v, options), y));
  }

  Tensor q = leaf({2, 3, queries, 4});
  Tensor k = leaf({2, 1, keys, 4});
  Tensor v = leaf({2, 1, keys, 5});
};

TEST_F(LongAttention, IsTheWholeFormula) { expect_same({}, vg::zeros({})); }

TEST_F(LongAttention, IsCausalAcrossBlocks) {
  expect_same({.is_causal = true}, hiding(vg::arange(keys) <= vg::arange(queries).unsqueeze(1)));
}

TEST_F(LongAttention, TakesMasksWithAndWithoutRows) {
  for (const vg::Shape& shape : {vg::Shape{queries, keys}, {2, 1, 1, keys}, {keys}}) {
    const Tensor allowed = vg::rand(shape) > 0.5;
    expect_same({.attn_mask = allowed}, hiding(allowed));
  }
}

TEST_F(LongAttention, TrainsABias) {
  const Tensor bias = leaf({3, queries, keys});
  expect_same({.attn_mask = bias}, bias, {bias});
}

// y is linear in v, so <dy, y> = <dv, v> only if backward drops the weights that forward did.
TEST_F(LongAttention, DropsTheSameWeightsInBackward) {
  const Tensor dy = vg::randn({2, 3, queries, 5}, DType::Float64);
  vg::Tape tape;
  const Tensor y = vg::scaled_dot_product_attention(q, k, v, {.dropout_p = 0.5});
  vg::Generator after_forward = vg::default_generator();
  tape.backward(y, dy);
  EXPECT_EQ(vg::default_generator().next(), after_forward.next());
  EXPECT_NEAR(vg::sum(v.grad() * v).item(), vg::sum(dy * y).item(), 1e-9);
  EXPECT_GT(relative_error(y, vg::scaled_dot_product_attention(q, k, v)), 0.1);
}

TEST_F(LongAttention, HasSecondDerivatives) {
  const auto second = [&](const std::function<Tensor()>& attend) {
    vg::Tape tape;
    const Tensor dq = tape.grad(vg::sum(vg::pow(attend(), 2)), {q}, {.create_graph = true})[0];
    return tape.grad(vg::sum(dq * dq), {k})[0];
  };
  EXPECT_TRUE(is_close(second([&] { return vg::scaled_dot_product_attention(q, k, v); }),
                       second([&] { return whole(q, k, v, vg::zeros({})); }), 1e-10));
}

TEST_F(LongAttention, WorksInsideACheckpointAndForEachSample) {
  vg::Linear project(4, 4, {.dtype = DType::Float64});
  const auto attend = [&](const std::vector<Tensor>& x) {
    return vg::scaled_dot_product_attention(project(x[0]), k.detach(), v.detach(), {.dropout_p = 0.2});
  };
  vg::Tape tape;
  vg::manual_seed(1);
  const Tensor loss = vg::sum(attend({q.detach()}));
  const Tensor plain = tape.grad(loss, {project.weight})[0];
  EXPECT_TRUE(is_close(vg::sum(tape.per_sample_grads(loss, {project.weight})[0], 0), plain, 1e-10));
  vg::manual_seed(1);
  tape.backward(vg::sum(vg::checkpoint(project, attend, {q.detach()})));
  EXPECT_TRUE(is_close(project.weight.grad(), plain, 1e-12));
}

// All the scores of 16^3 voxels in 4 heads would take 256 MB.
TEST(Attention, TakesMemoryInProportionToTheLength) {
  const Tensor x = vg::randn({1, 4, 4096, 8}).set_requires_grad();
  const auto before = vg::memory_stats().allocated;
  vg::reset_peak_memory();
  vg::scaled_dot_product_attention(x, x, x);
  EXPECT_LT(vg::memory_stats().peak - before, 12 << 20);
  vg::Tape tape;
  tape.backward(vg::sum(vg::scaled_dot_product_attention(x, x, x)));
  EXPECT_LT(vg::memory_stats().peak - before, 24 << 20);
}

TEST(Attention, RoundsOnlyItsResultInHalfPrecision) {
  for (const DType half : {DType::BFloat16, DType::Float16}) {
    const auto rounded = [&](double size) { return (size * vg::randn({2, 9, 64})).to(half).to(DType::Float32); };
    const Tensor q = rounded(half == DType::Float16 ? 200 : 4);  // whose scores no float16 could hold
    const Tensor k = rounded(half == DType::Float16 ? 200 : 4);
    const Tensor v = rounded(1);
    const Tensor want = vg::scaled_dot_product_attention(q, k, v).to(half);
    EXPECT_TRUE(is_identical(vg::scaled_dot_product_attention(q.to(half), k.to(half), v.to(half)), want));
    const vg::Autocast autocast(half);
    EXPECT_TRUE(is_identical(vg::scaled_dot_product_attention(q, k, v), want));
  }
}

}  // namespace
