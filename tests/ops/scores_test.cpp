// `sort` and the scores: by hand, and against what tests/expected/pieces.py has stored.
#include <cmath>
#include <voxgrad/voxgrad.hpp>

#include "support/expect.hpp"
#include "support/logged.hpp"
#include "support/stored.hpp"

namespace {

using vg::DType;
using vg::Tensor;
using vg::tensor;

// Long lines are sorted by another algorithm than the first few of them are found by.
TEST(Sort, OrdersLongLinesAsTopkDoes) {
  const vg::Tensor ties = vg::round(4 * vg::randn({2000}, vg::DType::Float64));  // with zeros of both signs
  const vg::Tensor x = vg::cat({ties, vg::randn({2000}, vg::DType::Float64)}).reshape({40, 100});
  x.select(1, 7).fill_(NAN);
  x.select(1, 9).fill_(-INFINITY);
  for (const bool descending : {false, true}) {
    const auto [values, indices] = vg::sort(x, 1, descending);
    EXPECT_TRUE(is_identical(indices.slice(1, 0, 31), vg::topk(x, 31, 1, descending).indices));
    const vg::Tensor steps = values.slice(1, 1, 100) - values.slice(1, 0, 99);
    EXPECT_EQ(vg::sum(descending ? steps > 0 : steps < 0).item(), 0);
  }
}

TEST(Sort, MatchesPyTorchOnTiesAndNan) {
  const vg::StateDict want = stored_below("pieces", "sort/");
  const auto [up, up_indices] = vg::sort(want.at("x"));
  const auto [down, down_indices] = vg::sort(want.at("x"), 0, /*descending=*/true);
  EXPECT_TRUE(is_close(up, want.at("up"), 0));
  EXPECT_TRUE(is_identical(up_indices, want.at("up_indices")));
  EXPECT_TRUE(is_close(down, want.at("down"), 0));
  EXPECT_TRUE(is_identical(down_indices, want.at("down_indices")));
  EXPECT_TRUE(is_identical(vg::sort(vg::full({}, 3)).values, vg::full({}, 3)));
  EXPECT_EQ(vg::sort(vg::zeros({2, 0})).indices.shape(), (vg::Shape{2, 0}));
  EXPECT_TRUE(throws([&] { vg::sort(want.at("x"), 2); }, {"sort", "axis"}));
}

TEST(Sort, SendsEachGradientBackToItsPlace) {
  const Tensor x = tensor({3, 1, 2}).set_requires_grad();
  vg::Tape tape;
  tape.backward(vg::sort(x).values, tensor({10, 20, 30}));
  EXPECT_TRUE(is_close(x.grad(), tensor({30, 10, 20})));
}

TEST(RocAuc, CountsPairsAndHalfOfTheTies) {
  EXPECT_EQ(vg::roc_auc(tensor({0.1, 0.4, 0.35, 0.8}), tensor({0, 0, 1, 1})), 0.75);
  EXPECT_EQ(vg::roc_auc(tensor({-INFINITY, 2, 2, INFINITY}, {4, 1}), tensor({0, 0, 1, 1}, DType::Bool)), 0.875);
}

TEST(RocAuc, MatchesScikitLearn) {
  const vg::StateDict want = stored_below("pieces", "roc_auc/");
  const Tensor& scores = want.at("scores");
  const Tensor& classes = want.at("classes");
  EXPECT_NEAR(vg::roc_auc(scores.select(1, 1), classes == 1), want.at("areas").at({0}), 1e-12);
  EXPECT_NEAR(vg::roc_auc(scores, classes), want.at("areas").at({1}), 1e-12);
  EXPECT_NEAR(vg::roc_auc(scores, vg::one_hot(classes)), want.at("areas").at({1}), 1e-12);
}

TEST(RocAuc, SaysWhatIsWrong) {
  const auto one_class = [] { EXPECT_TRUE(std::isnan(vg::roc_auc(tensor({1, 2}), tensor({1, 1})))); };
  EXPECT_EQ(lines_logged_by(one_class).size(), 1);
  EXPECT_TRUE(throws([] { vg::roc_auc(tensor({1, 2}), tensor({0, 2})); }, {"roc_auc", "0 to 1", "2"}));
  EXPECT_TRUE(throws([] { vg::roc_auc(vg::ones({2, 3}), tensor({0, 0.5})); }, {"0 to 2", "0.5"}));
  EXPECT_TRUE(throws([] { vg::roc_auc(tensor({1, NAN}), tensor({0, 1})); }, {"NaN"}));
  EXPECT_TRUE(throws([] { vg::roc_auc(tensor({1, 2}), tensor({0, 1, 1})); }, {"(2)", "(3)"}));
}

TEST(Similarity, MatchesMonai) {
  const vg::StateDict want = stored_below("pieces", "similarity/");
  const Tensor& noisy = want.at("noisy");
  const Tensor& truth = want.at("truth");
  const vg::Autocast half;  // which must not reach the scores
  EXPECT_TRUE(is_close(vg::psnr(noisy, truth, 255), want.at("psnr")));
  EXPECT_TRUE(is_close(vg::ssim(noisy / 255.0, truth / 255.0), want.at("ssim"), 1e-5));
  const vg::SsimOptions own = {.data_range = 255, .win_size = {1, 4, 7}, .kernel_sigma = 2, .k1 = 0.02, .k2 = 0.05};
  EXPECT_TRUE(is_close(vg::ssim(noisy, truth, own), want.at("own_window"), 1e-5));
  EXPECT_EQ(vg::psnr(truth, truth, 255).at({0}), INFINITY);
  EXPECT_TRUE(is_close(vg::ssim(truth, truth), tensor({1, 1})));
}

TEST(Similarity, CanBeALoss) {
  const Tensor truth = vg::rand({1, 2, 3, 4, 5}, DType::Float64);
  const auto both = [&](const Tensor& x) {
    return vg::sum(vg::ssim(x, truth, {.win_size = 3}) + vg::psnr(x, truth, 1));
  };
  const Tensor x = vg::rand_like(truth).set_requires_grad();
  const Tensor step = 1e-6 * vg::randn_like(x);
  const double change = (both(x + step) - both(x - step)).item() / 2;
  vg::Tape tape;
  tape.backward(both(x));
  EXPECT_NEAR(vg::sum(x.grad() * step).item(), change, 1e-12);
}

TEST(Similarity, SaysWhatIsWrong) {
  const Tensor x = vg::ones({1, 1, 8, 12, 12});
  EXPECT_TRUE(throws([&] { vg::ssim(x, x); }, {"ssim", "win_size", "(1, 1, 8, 12, 12)"}));
  EXPECT_TRUE(throws([&] { vg::ssim(x.squeeze(0), x.squeeze(0)); }, {"(N, C, D, H, W)"}));
  EXPECT_TRUE(throws([&] { vg::ssim(x, x, {.data_range = 0, .win_size = 3}); }, {"data_range"}));
  EXPECT_TRUE(throws([&] { vg::psnr(x, x.squeeze(0), 1); }, {"psnr", "(1, 8, 12, 12)"}));
  EXPECT_TRUE(throws([&] { vg::psnr(x, x, -1); }, {"max_val"}));
}

}  // namespace
