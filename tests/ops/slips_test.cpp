// Slips that C++ would let pass. Those that draw a warning are in tests/user/slips.
#include <concepts>
#include <sstream>
#include <voxgrad/voxgrad.hpp>

#include "support/expect.hpp"

namespace {

template <class Axis>
int reductions_that_take() {
  const auto sum = [](auto axis) -> decltype(void(vg::sum({}, axis))) {};
  const auto max = [](auto axis) -> decltype(void(vg::max({}, axis))) {};
  const auto min = [](auto axis) -> decltype(void(vg::min({}, axis))) {};
  const auto argmax = [](auto axis) -> decltype(void(vg::argmax({}, axis))) {};
  const auto count = []<class... Calls>(Calls... /*calls*/) { return (int{std::invocable<Calls, Axis>} + ...); };
  return count(sum, max, min, argmax);
}

TEST(Slips, NeitherABoolNorAFractionIsAnAxis) {
  EXPECT_EQ(reductions_that_take<int>(), 4);
  EXPECT_EQ(reductions_that_take<std::size_t>(), 4);
  EXPECT_EQ(reductions_that_take<bool>(), 0);
  EXPECT_EQ(reductions_that_take<double>(), 0);
}

TEST(Slips, WhatATensorSaysOfItselfPrints) {
  const vg::Tensor x = vg::zeros({2, 3});
  std::ostringstream text;
  text << x.shape() << ' ' << x.strides() << ' ' << x.dtype() << ' ' << vg::Int3(2);
  EXPECT_EQ(text.str(), "(2, 3) (3, 1) float32 (2, 2, 2)");
}

}  // namespace
