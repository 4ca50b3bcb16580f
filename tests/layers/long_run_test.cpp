#include <voxgrad/voxgrad.hpp>

#include "support/expect.hpp"
#include "support/machine.hpp"

namespace {

TEST(LongRun, MemoryStaysFlatOverTenThousandStepsOfChangingShapes) {
  vg::Conv3d layer(1, 16, 1);
  vg::SGD sgd(layer.parameters(), {.lr = 0.01, .momentum = 0.9});
  vg::Generator random(1);
  const auto train = [&](int steps) {
    for (int step = 0; step < steps; ++step) {
      // Most are small, to save time. One in ten is large enough for the pool.
      const std::int64_t depth = step % 10 == 0 ? 40 + random.below(60) : 1 + random.below(3);
      vg::Tape tape;
      const vg::Tensor loss = vg::mean(layer(vg::ones({1, 1, depth, 4 + random.below(4), 8})));
      sgd.zero_grad();
      tape.backward(loss);
      sgd.step();
    }
    return vg::memory_stats();
  };
  with_threads(1, [&] {
    const vg::MemoryStats early = train(100);
    const vg::MemoryStats late = train(10000);
    EXPECT_EQ(late.allocated, early.allocated);
    EXPECT_LE(late.reserved, early.reserved);
  });
}

}  // namespace
