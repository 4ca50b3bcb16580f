#include "kernels/scratch.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <vector>

namespace {

using voxgrad::kernels::allocate_scratch;
using voxgrad::kernels::Scratch;

TEST(Scratch, BlocksInUseAreAlignedAndApart) {
  for (const std::int64_t count : {0, 1, 1023, 1024, 1000, 32768, 300000}) {
    std::vector<Scratch<float>> blocks(7);
    for (int i = 0; i < 7; ++i) std::fill_n((blocks[i] = allocate_scratch<float>(count)).get(), count, i);
    for (int i = 0; i < 7; ++i) {
      EXPECT_EQ(reinterpret_cast<std::uintptr_t>(blocks[i].get()) % 64, 0);
      EXPECT_EQ(std::count(blocks[i].get(), blocks[i].get() + count, i), count);
    }
  }
}

#ifndef VOXGRAD_SANITIZED
TEST(Scratch, TheNextTaskGetsTheSameMemory) {
  const auto address = [](std::int64_t count) {
    return reinterpret_cast<std::uintptr_t>(allocate_scratch<float>(count).get());
  };
  const std::uintptr_t first = address(40000);
  const std::vector<float> other(40000);  // which would take its place if it had been freed
  EXPECT_EQ(address(39000), first);
}
#endif

}  // namespace
