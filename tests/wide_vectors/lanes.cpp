#include <gtest/gtest.h>

#include "kernels/conv/gemm/lanes.hpp"

TEST(WideVectors, AreTheOnesInUse) { EXPECT_EQ(voxgrad::kernels::vector_lanes(), 16); }
