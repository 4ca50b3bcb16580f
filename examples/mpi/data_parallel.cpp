// One network trained by several processes:  mpirun -n 2 data_parallel [STEPS]
// The three marked lines are all that a one-process loop lacks.
#include <chrono>
#include <cstdio>
#include <string>
#include <voxgrad/mpi.hpp>
#include <voxgrad/voxgrad.hpp>

namespace vg = voxgrad;

int main(int argc, char** argv) {
  const int steps = argc > 1 ? std::stoi(argv[1]) : 100;
  vg::UNet3d net({.classes = 3, .widths = {16, 32, 64}});
  vg::SGD sgd(net.parameters(), {.lr = 0.05, .momentum = 0.9});
  vg::mpi::broadcast(net.state_dict());  // 1. Every rank starts from rank 0's weights,
  vg::manual_seed(vg::mpi::get_rank());  // 2. draws its own batches,

  double last_loss = 0;
  const auto start = std::chrono::steady_clock::now();
  for (int step = 0; step < steps; ++step) {
    const auto [images, labels] = vg::make_phantoms(1, {32, 32, 32});
    vg::Tape tape;
    const vg::Tensor loss = vg::cross_entropy(net(images), labels);
    sgd.zero_grad();
    tape.backward(loss);
    vg::mpi::average_gradients(net.parameters());  // 3. and steps along the mean of all the gradients.
    sgd.step();
    last_loss = loss.item();
  }
  const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;

  last_loss = vg::mpi::all_reduce(last_loss, vg::mpi::ReduceOp::Avg);
  if (vg::mpi::get_rank() == 0) {
    std::printf("world size %d, %.1f ms a step, last loss %.3f\n", vg::mpi::get_world_size(), time.count() / steps,
                last_loss);
  }
}
