// Training with clipped, noised per-sample gradients, as differentially private SGD does. Clipping bounds how far one
// scan can move the weights, and the noise is in proportion to that bound.
//
// This is a demonstration of `per_sample_grads`, and gives no privacy guarantee: that would also take a secure source
// of random numbers, a prescribed way of drawing batches, and an account of the privacy that each step spends.
#include <cstdio>
#include <voxgrad/voxgrad.hpp>

namespace vg = voxgrad;

constexpr std::int64_t batch = 16;
constexpr double largest_norm = 1;
constexpr double noise_multiplier = 0.5;

// `each` has the batch axis in front of each parameter's own.
void set_private_gradients(const std::vector<vg::Tensor>& parameters, const std::vector<vg::Tensor>& each) {
  vg::Tensor squares = vg::zeros({batch});
  for (const vg::Tensor& gradients : each) squares = squares + vg::sum(vg::pow(vg::flatten(gradients, 1), 2), 1);
  const vg::Tensor factors = vg::clamp(largest_norm / vg::sqrt(squares), {}, 1);  // one for each sample
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    const vg::Tensor clipped_sum = vg::matmul(factors, vg::flatten(each[i], 1)).reshape(parameters[i].shape());
    parameters[i].set_grad((clipped_sum + noise_multiplier * largest_norm * vg::randn_like(clipped_sum)) / batch);
  }
}

int main() {
  vg::manual_seed(0);
  // Batch norm would mix the samples, so this network has group norm.
  vg::Sequential net(vg::Conv3d(1, 8, 3, {.padding = 1}), vg::GroupNorm(2, 8, {.activation = vg::Activation::relu()}),
                     vg::Conv3d(8, 2, 1));
  vg::SGD sgd(net.parameters(), {.lr = 0.1, .momentum = 0.8});
  std::vector<double> losses;
  for (int step = 0; step < 60; ++step) {
    const auto [images, labels] = vg::make_phantoms(batch, 16);
    vg::Tape tape;
    const vg::Tensor loss = vg::cross_entropy(net(images), labels > 0);
    set_private_gradients(net.parameters(), tape.per_sample_grads(loss * batch, net.parameters()));
    sgd.step();
    losses.push_back(loss.item());
  }

  const auto [images, labels] = vg::make_phantoms(1, 32);
  const vg::Tensor found = vg::argmax(net(images), 1);
  vg::plot_grid({{vg::plot_loss(losses, {.title = "clipped and noised", .height = 300})},
                 {vg::plot_overlay(images, found, {.title = "what the network finds in a new phantom", .size = 170})}})
      .save("clipped_gradients.png");
  const double dice = vg::mean_dice(found, (labels > 0).to(vg::DType::Int32), 2);
  std::printf("wrote clipped_gradients.png\nDice %.3f\n", dice);
  return dice > 0.9 ? 0 : 1;
}
