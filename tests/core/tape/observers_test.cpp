// The two tools that look at every op.
#include <cmath>
#include <sstream>
#include <voxgrad/voxgrad.hpp>

#include "support/expect.hpp"
#include "support/machine.hpp"

namespace {

TEST(DetectAnomaly, NamesTheOpAndItsModule) {
  const vg::Tensor x = vg::tensor({0, 1}).set_requires_grad();
  const vg::DetectAnomaly detect;
  vg::Tape tape;
  const vg::NameScope outer("net");
  const vg::NameScope inner("head");
  EXPECT_TRUE(throws([&] { vg::log(x); }, {"log in net.head", "from finite inputs"}));
  const vg::Tensor loss = vg::sum(vg::sqrt(x));
  EXPECT_TRUE(throws([&] { tape.backward(loss); }, {"sqrt in net.head, backward", "input 0"}));
}

TEST(Profiler, CountsEachOpInEachDirection) {
  const vg::Tensor x = vg::randn({1, 2, 4, 4, 4});
  const vg::Tensor weight = vg::randn({3, 2, 1, 1, 1}).set_requires_grad(true);
  const vg::Profiler profiler;
  for (int step = 0; step < 2; ++step) {
    vg::Tape tape;
    tape.backward(vg::sum(vg::conv3d(x, weight)));
  }
  int found = 0;
  for (const vg::ProfileRow& row : profiler.rows()) {
    if (row.op != "conv3d") continue;
    ++found;
    EXPECT_EQ(row.calls, 2);
    EXPECT_EQ(row.algorithm, "direct");
    EXPECT_EQ(row.flops, 2 * (2 * 64 * 6));  // backward has one pass too, as nothing needs dx
    EXPECT_GE(row.bytes, 2 * 4 * (128 + 6 + 192));
  }
  EXPECT_EQ(found, 2);
  EXPECT_NE((std::ostringstream() << profiler).str().find("GFLOP/s"), std::string::npos);
}

TEST(DetectAnomaly, NamesTheOpThatOverflowedAndNotOneOfItsSteps) {
  const vg::Tensor big = vg::full({2, 2}, 3e38);
  const vg::Tensor volume = vg::full({1, 2, 2, 2, 2}, 3e38);
  const vg::Tensor cancelling = vg::tensor({3e38, -3e38});
  const std::vector<std::pair<std::string, std::function<vg::Tensor()>>> ops = {
      {"linear:", [&] { return vg::linear(big, big); }},
      {"matmul:", [&] { return vg::matmul(big, big); }},
      {"matmul:", [&] { return vg::matmul(volume, volume); }},
      {"matmul:", [&] { return vg::matmul(big, cancelling * cancelling.detach().clone().fill_(1)); }},
      {"sum:", [&] { return vg::sum(big); }},
      {"mean:", [&] { return vg::mean(big, 0); }},
      {"var:", [&] { return vg::var(cancelling); }},
      {"l1_loss:", [&] { return vg::l1_loss(big, -big); }},
      {"mse_loss:", [&] { return vg::mse_loss(big, -big); }},
      {"conv3d:", [&] { return vg::conv3d(volume, volume); }}};
  const vg::DetectAnomaly detect;
  for (const auto& [name, op] : ops) EXPECT_TRUE(throws(op, {name, "from finite inputs"})) << name;
  const vg::Tensor broken = vg::full({1, 2, 2, 2, 2}, NAN);
  EXPECT_TRUE(throws([&] { vg::avg_pool3d(broken, 2); }, {"avg_pool3d:", "already in its input 0"}));
  EXPECT_TRUE(throws([&] { vg::linear(broken, big); }, {"linear:", "already in its input 0"}));
}

TEST(Profiler, CountsTheFlopsOfEveryThread) {
  const vg::Tensor stack = vg::randn({64, 32, 32});
  const auto flops_of = [](const std::function<void()>& work) {
    const vg::Profiler profiler;
    with_threads(2, work);
    double flops = 0;
    for (const vg::ProfileRow& row : profiler.rows()) flops += row.flops;
    return flops;
  };
  EXPECT_EQ(flops_of([&] { vg::matmul(stack, stack); }), 64 * 2 * 32 * 32 * 32);
  const auto one_product = [&](std::int64_t i) { vg::matmul(stack.select(0, i), stack.select(0, i)); };
  EXPECT_EQ(flops_of([&] { vg::parallel_for(64, one_product); }), 64 * 2 * 32 * 32 * 32);
}

TEST(DetectAnomaly, WatchesTheTasksOfAParallelFor) {
  const vg::DetectAnomaly detect;
  for (const std::int64_t bad : {0, 7}) {
    const auto task = [&](std::int64_t n, int /*worker*/) { vg::log(vg::full({}, n == bad ? 0 : 1)); };
    EXPECT_TRUE(throws([&] { vg::parallel_for(8, 2, task); }, {"log", "from finite inputs"}));
  }
}

TEST(Profiler, SeesAnOpWithAScopeAsAWhole) {
  const vg::Tensor x = vg::ones({4});
  const vg::Profiler profiler;
  const vg::OpScope scope("exp");  // which the built-in op of that name does not end
  vg::record("exp", {x}, vg::exp(x) * x, {}, nullptr);
  ASSERT_EQ(profiler.rows().size(), 1U);
  EXPECT_EQ(profiler.rows()[0].op, "exp");
  EXPECT_EQ(profiler.rows()[0].calls, 1);
}

}  // namespace
