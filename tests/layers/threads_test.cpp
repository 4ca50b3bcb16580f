#include <thread>

#include "layers/mixed_net.hpp"

namespace {

// Runs job(0), job(1), ... side by side, and then one after another, and compares.
void expect_same_on_threads(const std::function<vg::Tensor(int)>& job) {
  std::vector<vg::Tensor> results(4);
  std::vector<std::thread> threads;
  threads.reserve(results.size());
  for (int i = 0; i < 4; ++i) threads.emplace_back([&, i] { results[i] = job(i); });
  for (std::thread& thread : threads) thread.join();
  for (int i = 0; i < 4; ++i) EXPECT_TRUE(is_identical(results[i], job(i)));
}

TEST(Threads, EachTrainsItsOwnModel) {
  expect_same_on_threads([](int seed) {
    vg::manual_seed(seed);
    vg::Sequential net(vg::UNet3d({.classes = 1, .widths = {4, 8}}), Net());
    vg::Adam adam(net.parameters());
    for (int step = 0; step < 5; ++step) {
      vg::Tape tape;
      adam.zero_grad();
      tape.backward(vg::cross_entropy(net(vg::randn({1, 1, 8, 8, 8})), vg::randint(2, {1, 8, 8, 8})));
      adam.step();
    }
    return net.parameters().front();
  });
}

TEST(Threads, AllPredictWithOneModel) {
  vg::Sequential net(vg::UNet3d({.classes = 1, .widths = {4, 8}}), Net());
  net.eval();
  expect_same_on_threads([&](int seed) {
    vg::manual_seed(seed);
    vg::Tensor total = vg::zeros({});
    for (int round = 0; round < 5; ++round) total = total + net(vg::randn({1, 1, 8, 8, 8}));
    return total;
  });
}

}  // namespace
