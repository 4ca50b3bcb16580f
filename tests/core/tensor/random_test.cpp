#include <array>
#include <thread>
#include <voxgrad/arithmetic.hpp>
#include <voxgrad/random.hpp>
#include <voxgrad/reduce.hpp>

#include "support/expect.hpp"
#include "support/machine.hpp"

namespace {

TEST(Generator, IsSplitMix64) {
  vg::Generator generator(0);
  EXPECT_EQ(generator.next(), 0xe220a8397b1dcdafU);
  generator.discard(1);
  EXPECT_EQ(generator.next(), 0x06c45d188009454fU);
}

TEST(Generator, GoesOnFromASavedState) {
  vg::Generator first(7);
  first.normal();
  vg::Generator second;
  second.load_state_dict(first.state_dict());
  EXPECT_EQ(first.next(), second.next());
  EXPECT_TRUE(throws([&] { second.load_state_dict({}); }, {"Generator", "state"}));
}

TEST(Generator, DrawsTheSameAtAnyThreadCountAndFromTheRightDistribution) {
  const auto draw = [] {
    vg::manual_seed(1);
    return vg::randn({200001});
  };
  vg::Tensor normal;
  with_threads(1, [&] { normal = draw(); });
  with_threads(3, [&] { EXPECT_TRUE(is_identical(draw(), normal)); });
  EXPECT_NEAR(vg::mean(normal).item(), 0, 0.01);
  EXPECT_NEAR(vg::mean(normal * normal).item(), 1, 0.01);
  EXPECT_NEAR(vg::mean(vg::rand({200000})).item(), 0.5, 0.003);
  EXPECT_NEAR(vg::mean(vg::randint(-2, 5, {200000}).to(vg::DType::Float32)).item(), 1, 0.02);
}

TEST(Generator, NoTwoThreadsStartAlike) {
  std::array<std::uint64_t, 2> firsts = {};
  for (std::uint64_t& first : firsts) std::thread([&] { first = vg::default_generator().next(); }).join();
  EXPECT_NE(firsts[0], firsts[1]);
}

}  // namespace
