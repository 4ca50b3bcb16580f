// Every rank runs every test, with any number of ranks.
#include <voxgrad/mpi.hpp>
#include <voxgrad/voxgrad.hpp>

#include "support/expect.hpp"

namespace {

namespace mpi = vg::mpi;
using vg::DType;

class Ranks : public testing::Test {
 protected:
  const int rank = mpi::get_rank();
  const int ranks = mpi::get_world_size();
};

double train_step(vg::Module& net, vg::SGD& sgd, const vg::Tensor& images, const vg::Tensor& labels, bool averaged) {
  vg::Tape tape;
  const vg::Tensor loss = vg::cross_entropy(net(images), labels);
  sgd.zero_grad();
  tape.backward(loss);
  if (averaged) mpi::average_gradients(net.parameters());
  sgd.step();
  return loss.item();
}

TEST_F(Ranks, OneSampleEachFollowsOneProcessWithThemAll) {
  for (const DType dtype : {DType::Float32, DType::Float64}) {
    const double rounding = dtype == DType::Float32 ? 1e-4 : 1e-12;
    const auto make_net = [&](int seed) {
      vg::manual_seed(seed);
      return vg::UNet3d({.classes = 3, .widths = {4, 8}}, {.dtype = dtype});
    };
    vg::UNet3d alone = make_net(0);
    vg::UNet3d shared = make_net(rank);
    mpi::broadcast(shared.state_dict());
    vg::SGD alone_sgd(alone.parameters(), {.lr = 0.05, .momentum = 0.9});
    vg::SGD shared_sgd(shared.parameters(), {.lr = 0.05, .momentum = 0.9});

    vg::Generator generator(7);
    for (int step = 0; step < 5; ++step) {
      const vg::Tensor images = vg::randn({ranks, 1, 6, 8, 10}, dtype, generator);
      const vg::Tensor labels = vg::randint(3, {ranks, 6, 8, 10}, generator);
      const double whole = train_step(alone, alone_sgd, images, labels, false);
      const double part =
          train_step(shared, shared_sgd, images.slice(0, rank, rank + 1), labels.slice(0, rank, rank + 1), true);
      EXPECT_NEAR(mpi::all_reduce(part, mpi::ReduceOp::Avg), whole, rounding);
    }
    for (const auto& [name, weight] : shared.state_dict()) {
      EXPECT_TRUE(is_close(weight, alone.state_dict().at(name), rounding)) << name;
      const vg::Tensor first_ranks = weight.clone();
      mpi::broadcast(first_ranks);
      EXPECT_TRUE(is_identical(weight, first_ranks)) << name;
    }
  }
}

TEST_F(Ranks, AMissingGradientCountsAsZeroUnlessAllMissIt) {
  const vg::Tensor on_one = vg::zeros({2}).set_requires_grad();
  const vg::Tensor on_none = vg::zeros({3}).set_requires_grad();
  if (rank == ranks - 1) on_one.set_grad(vg::tensor({6, 12}));
  mpi::average_gradients({on_none, on_one});
  EXPECT_TRUE(is_close(on_one.grad(), vg::tensor({6.0 / ranks, 12.0 / ranks})));
  EXPECT_FALSE(on_none.grad().defined());
}

TEST_F(Ranks, GradientsOfAnySizeAndDtypeCrossBuckets) {
  std::vector<vg::Tensor> parameters;
  const auto pattern = [](const vg::Tensor& like) { return vg::arange(like.numel(), like.dtype()); };
  for (const std::int64_t size : {3, 600'000, 0, 600'000, 1'200'000, 5}) {
    parameters.push_back(vg::zeros({size}, size == 3 ? DType::Float64 : DType::Float32).set_requires_grad());
    parameters.back().set_grad(pattern(parameters.back()) + 2 * rank);
  }
  mpi::average_gradients(parameters);
  for (const vg::Tensor& parameter : parameters)
    EXPECT_TRUE(is_close(parameter.grad(), pattern(parameter) + (ranks - 1)));
}

TEST_F(Ranks, StridesMayDifferBetweenRanks) {
  const vg::Tensor rows = vg::arange(6).reshape({2, 3});
  const vg::Tensor mine = rank == 0 ? rows.clone() : rows.transpose(0, 1).contiguous().transpose(0, 1);
  mpi::all_reduce(mine);
  EXPECT_TRUE(is_close(mine.to(DType::Float32), rows.to(DType::Float32) * ranks));
}

TEST_F(Ranks, ShareNumbersAndText) {
  EXPECT_EQ(mpi::all_reduce(rank, mpi::ReduceOp::Max), ranks - 1);
  EXPECT_EQ(mpi::all_reduce(rank, mpi::ReduceOp::Min), 0);
  EXPECT_EQ(mpi::all_reduce(1), ranks);
  EXPECT_EQ(mpi::broadcast(std::string(rank + 1, 'a'), ranks - 1), std::string(ranks, 'a'));
  EXPECT_EQ(mpi::broadcast(std::string(rank, 'a')), "");
}

TEST_F(Ranks, RefuseBadArguments) {
  EXPECT_TRUE(throws([&] { mpi::broadcast(vg::ones({1}), ranks); }, {"mpi::broadcast", "source"}));
  EXPECT_TRUE(throws([] { mpi::all_reduce(vg::arange(2), mpi::ReduceOp::Avg); }, {"mpi::all_reduce", "int32"}));
  if (ranks == 1) return;
  EXPECT_TRUE(throws([&] { mpi::all_reduce(vg::ones({rank + 1})); }, {"mpi::all_reduce", "same shapes"}));
  EXPECT_TRUE(throws([&] { rank == 0 ? mpi::barrier() : mpi::broadcast(vg::ones({1})); }, {"every rank"}));
  EXPECT_EQ(mpi::all_reduce(1), ranks);
}

}  // namespace
