#include <gtest/gtest.h>

#include "kernels/conv/gemm/microkernel.hpp"

TEST(WideVectors, AreTheOnesInUse) { EXPECT_EQ(voxgrad::kernels::vector_lanes(), 16); }
