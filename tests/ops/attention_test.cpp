// The attention kernel against the plain formula, and attention in half precision.
#include <array>
#include <cmath>
#include <limits>
#include <voxgrad/voxgrad.hpp>

#include "support/expect.hpp"
#include "support/machine.hpp"

namespace {

using vg::DType;
using vg::Tensor;

Tensor leaf(const vg::Shape& shape) { return vg::randn(shape, DType::Float64).set_requires_grad(); }

// The formula as it stands, with all the scores at once.
Tensor whole(const Tensor& q, const Tensor& k, const Tensor& v, const Tensor& added) {
  return vg::matmul(vg::softmax(vg::matmul(q, k.transpose(-1, -2)) / std::sqrt(q.size(-1)) + added, -1), v);
}

Tensor hiding(const Tensor& allowed) { return vg::where(allowed, 0.0, -INFINITY); }

// y, and then the gradient of each of `inputs`.
std::vector<Tensor> results_of(const std::function<Tensor()>& attend, const std::vector<Tensor>& inputs) {
  vg::Tape tape;
  const Tensor y = attend();
  vg::Generator generator(3);
  std::vector<Tensor> results =
      tape.grad(y, inputs, {.dy = vg::randn(y.shape(), DType::Float32, generator).to(y.dtype())});
  results.insert(results.begin(), y.detach());
  return results;
}

TEST(Attention, WeighsValuesByHand) {
  const Tensor keys = vg::tensor({0.0, std::log(3.0)}).reshape({2, 1});  // which get 1/4 and 3/4
  const Tensor values = vg::tensor({4.0, 8.0}).reshape({2, 1});
  EXPECT_TRUE(is_close(vg::scaled_dot_product_attention(vg::ones({1, 1}), keys, values), vg::full({1, 1}, 7)));
}

// Sizes on both sides of a vector, a register block, a tile of queries and a block of keys.
TEST(Attention, IsTheFormulaAtTheEdgesOfTilesOnEveryTarget) {
  for (const auto& [queries, keys, features, outputs] : {std::array<std::int64_t, 4>{1, 1, 1, 1},
                                                         {5, 7, 3, 9},
                                                         {23, 16, 8, 8},
                                                         {25, 33, 17, 16},
                                                         {49, 385, 8, 33},
                                                         {400, 15, 64, 4},
                                                         {97, 800, 4, 5}}) {
    const std::vector<Tensor> exact = {leaf({2, features, queries}), leaf({2, keys, features}),
                                       leaf({2, keys, outputs}), leaf({queries, keys})};
    const Tensor causal = hiding(vg::arange(keys) <= vg::arange(queries).unsqueeze(1));
    for (const bool is_causal : {false, true}) {
      const std::vector<Tensor> trained(exact.begin(), exact.end() - (is_causal ? 1 : 0));
      const std::vector<Tensor> wanted = results_of(
          [&] { return whole(exact[0].transpose(1, 2), exact[1], exact[2], is_causal ? causal : exact[3]); }, trained);
      for_each_simd_target([&] {
        for (const auto& [dtype, tolerance] : {std::pair(DType::Float64, 1e-12), std::pair(DType::Float32, 2e-5)}) {
          const auto attend = [&, own = dtype] {
            return vg::scaled_dot_product_attention(
                exact[0].to(own).transpose(1, 2), exact[1].to(own), exact[2].to(own),
                {.attn_mask = is_causal ? Tensor() : exact[3].to(own), .is_causal = is_causal});
          };
          const std::vector<Tensor> found = results_of(attend, trained);
          for (std::size_t i = 0; i < found.size(); ++i) {
            EXPECT_TRUE(is_close(found[i], wanted[i], tolerance))
                << "result " << i << " for " << vg::to_string(exact[3].shape());
          }
        }
      });
    }
  }
}

TEST(Attention, KeepsNaNAndHugeMasksToTheirOwnQueries) {
  const Tensor k = vg::randn({40, 8});
  const Tensor v = vg::randn({40, 3}).set_requires_grad();
  const Tensor q = vg::zeros({3, 8});
  q.select(0, 0).fill_(NAN);
  const Tensor mask = vg::tensor({0.0F, -INFINITY, std::numeric_limits<float>::lowest()}).reshape({3, 1});
  for_each_simd_target([&] {
    const Tensor y = vg::scaled_dot_product_attention(q, k, v, {.attn_mask = mask});
    EXPECT_TRUE(is_close(y, vg::stack({vg::full({3}, NAN), vg::zeros({3}), vg::mean(v, 0)})));
    const auto without_nan = [&] {
      return vg::scaled_dot_product_attention(q.slice(0, 1, 3), k, v, {.attn_mask = mask.slice(0, 1, 3)});
    };
    vg::Tape tape;
    EXPECT_TRUE(is_close(tape.grad(vg::sum(without_nan()), {v})[0], vg::full({40, 3}, 1.0 / 40)));
  });
}

TEST(Attention, TakesEmptySequences) {
  for (const auto& [batch, queries, keys] : {std::array<std::int64_t, 3>{0, 2, 3}, {2, 0, 3}, {2, 3, 0}}) {
    const std::vector<Tensor> x = {leaf({batch, queries, 4}), leaf({batch, keys, 4}), leaf({batch, keys, 5})};
    const std::vector<Tensor> found = results_of([&] { return vg::scaled_dot_product_attention(x[0], x[1], x[2]); }, x);
    EXPECT_TRUE(is_close(found[0], vg::zeros({batch, queries, 5})));
    for (std::size_t i = 0; i < x.size(); ++i) EXPECT_TRUE(is_close(found[i + 1], vg::zeros_like(x[i])));
  }
}

// The samples are the queries here, and each has its own row of the mask.
TEST(Attention, GivesEachQuerysGradientOfSharedKeys) {
  const Tensor q = leaf({3, 4});
  const Tensor memory = leaf({5, 4});
  const Tensor added = vg::randn({3, 5}, DType::Float64);
  vg::Tape tape;
  const Tensor y = vg::scaled_dot_product_attention(q, memory, memory, {.attn_mask = added});
  const Tensor rows = tape.per_sample_grads(vg::sum(y), {memory}, {.batch = q})[0];
  for (int n = 0; n < 3; ++n)
    EXPECT_TRUE(is_close(rows.select(0, n), tape.grad(vg::sum(y.select(0, n)), {memory})[0], 1e-12));
}

// Several tasks and blocks of keys, and a last tile with a single query.
class LongAttention : public testing::Test {
 protected:
  static constexpr std::int64_t queries = 10 * 48 + 1;
  static constexpr std::int64_t keys = 800;

  // LLVM 14's OpenMP leaks when its team of threads grows, which LeakSanitizer reports. So the largest comes first.
  static void SetUpTestSuite() {
    with_threads(5, [] { vg::parallel_for(5, [](std::int64_t /*task*/) {}); });
  }

  void expect_same(const vg::AttentionOptions& options, const Tensor& added, std::vector<Tensor> inputs = {}) {
    inputs.insert(inputs.end(), {q, k, v});
    const auto attend = [&] { return vg::scaled_dot_product_attention(q, k, v, options); };
    const std::vector<Tensor> wanted = results_of([&] { return whole(q, k, v, added); }, inputs);
    std::vector<Tensor> alone;
    with_threads(1, [&] { alone = results_of(attend, inputs); });
    with_threads(5, [&] {
      const std::vector<Tensor> found = results_of(attend, inputs);
      for (std::size_t i = 0; i < found.size(); ++i) {
        EXPECT_TRUE(is_close(found[i], wanted[i], 1e-12)) << i;
        EXPECT_TRUE(is_identical(found[i], alone[i])) << i;
      }
    });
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
  for (const vg::Shape& shape : {vg::Shape{3, queries, keys}, {2, 1, 1, keys}, {keys}, {queries, 1}}) {
    const Tensor bias = leaf(shape);
    expect_same({.attn_mask = bias}, bias, {bias});
  }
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

TEST_F(LongAttention, DropsTheSameWeightsWhenBackwardIsRecorded) {
  vg::Tape tape;
  const Tensor loss = vg::sum(vg::pow(vg::scaled_dot_product_attention(q, k, v, {.dropout_p = 0.3}), 2));
  const std::vector<Tensor> plain = tape.grad(loss, {q, k, v}, {.create_graph = true});
  const std::vector<Tensor> fused = tape.grad(loss, {q, k, v});
  for (int i = 0; i < 3; ++i) EXPECT_TRUE(is_close(fused[i], plain[i], 1e-11)) << i;
}

// With equal weights and values of 1, y counts the keys that were kept. Those counts are binomial.
TEST(Attention, DropsEachWeightOnItsOwn) {
  vg::manual_seed(0);
  const Tensor kept = vg::scaled_dot_product_attention(vg::zeros({4000, 1}), vg::zeros({500, 1}), vg::ones({500, 1}),
                                                       {.dropout_p = 0.2}) *
                      400;
  EXPECT_NEAR(vg::mean(kept).item(), 400, 0.5);
  EXPECT_NEAR(vg::var(kept).item(), 500 * 0.2 * 0.8, 6);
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
  EXPECT_LT(vg::memory_stats().peak - before, 2 << 20);
  vg::Tape tape;
  tape.backward(vg::sum(vg::scaled_dot_product_attention(x, x, x)));
  EXPECT_LT(vg::memory_stats().peak - before, 8 << 20);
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

// A batch that is padded on the left, with the lowest float for the padding, leaves its first queries only such keys.
TEST(Attention, TellsTheLowestFloatFromAHiddenKeyInItsPlainFormToo) {
  const vg::Tensor places = vg::arange(6);
  const vg::Tensor padding = vg::where(places < 2, vg::full({}, std::numeric_limits<float>::lowest()), 0);
  const vg::Tensor mask = vg::where(places <= places.unsqueeze(1), padding, -std::numeric_limits<double>::infinity());
  const vg::Tensor x = vg::randn({1, 6, 8}).set_requires_grad();
  vg::Tape tape;
  const vg::Tensor y = vg::scaled_dot_product_attention(x, x, x, {.attn_mask = mask});
  EXPECT_TRUE(is_close(y.select(1, 0), x.select(1, 0)));
  const vg::Tensor loss = vg::sum(y * y);
  EXPECT_TRUE(is_close(tape.grad(loss, {x}, {.create_graph = true})[0], tape.grad(loss, {x})[0], 1e-4));
}

}  // namespace
