#include <voxgrad/voxgrad.hpp>

#if __has_include(<malloc.h>)
#include <malloc.h>
#endif

#include "support/expect.hpp"
#include "support/machine.hpp"

namespace {

// The pool counts only the elements of tensors. A leaked handle, hook or tape entry shows in the heap alone.
std::int64_t heap_in_use() {
#ifdef __GLIBC__
  const struct mallinfo2 heap = mallinfo2();
  return static_cast<std::int64_t>(heap.uordblks + heap.hblkhd);
#else
  return 0;
#endif
}

TEST(LongRun, MemoryStaysFlatOverThousandsOfStepsOfChangingShapes) {
  constexpr int steps = 2000;
  vg::Sequential net(vg::Conv3d(1, 16, 1), vg::InstanceNorm3d(16), vg::ReLU());
  vg::SGD sgd(net.parameters(), {.lr = 0.01, .momentum = 0.9});
  vg::Generator random(1);
  const auto train = [&](int count) {
    vg::reset_peak_memory();
    for (int step = 0; step < count; ++step) {
      // Most are small, to save time. One in ten is large enough for the pool, and the first is the largest.
      const std::int64_t depth = step == 0 ? 100 : step % 10 == 0 ? 40 + random.below(60) : 1 + random.below(3);
      vg::Tape tape;
      const vg::Tensor loss = vg::mean(vg::checkpoint(net, vg::randn({1, 1, depth, 4, 8})));
      sgd.zero_grad();
      tape.backward(loss);
      sgd.step();
    }
    return std::pair(vg::memory_stats(), heap_in_use());
  };
  with_threads(1, [&] {
    train(400);  // fills every cache, the allocator's included
    const auto [early, early_heap] = train(20);
    const auto [late, late_heap] = train(steps);
    EXPECT_EQ(late.allocated, early.allocated);
    EXPECT_EQ(late.peak, early.peak);
    EXPECT_EQ(late.reserved, early.reserved);
    EXPECT_LT(late_heap - early_heap, 16 * steps);  // the smallest leak in each step would be 32 bytes
  });
}

}  // namespace
