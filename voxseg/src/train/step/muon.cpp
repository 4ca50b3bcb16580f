#include "train/step/muon.hpp"

#include <cmath>
#include <voxgrad/arithmetic.hpp>
#include <voxgrad/matmul.hpp>
#include <voxgrad/reduce.hpp>

namespace voxgrad::segment {

Muon::Muon(const ParamGroups& parameters, double lr, double weight_decay)
    : Optimizer(parameters,
                {.name = "Muon", .state_names = {"momentum_buffer"}, .lr = lr, .weight_decay = weight_decay}) {}

void Muon::apply(const Update& update) {
  constexpr double momentum = 0.9;
  Tensor weight = update.parameter;
  Tensor velocity = update.state[0];
  velocity.copy_(momentum * velocity + update.gradient);
  const Tensor ahead = update.gradient + momentum * velocity;  // Nesterov's
  const Tensor step = orthogonalize(ahead.reshape({weight.size(0), -1})).reshape(weight.shape());
  weight.copy_((1 - update.lr * update.weight_decay) * weight - update.lr * step);
}

// Newton-Schulz rounds: x becomes p x, where p is a polynomial of g = x x^T that pushes singular values towards 1. The
// rows are far longer than they are many, so the rounds work on g alone, and their product meets x only once.
Tensor orthogonalize(const Tensor& x) {
  constexpr int rounds = 4;
  const std::int64_t rows = x.size(0);
  Tensor identity = zeros({rows, rows});
  identity.reshape({-1}).slice(0, 0, rows * rows, rows + 1).fill_(1);

  Tensor g = matmul(x, x.transpose(0, 1));
  const Tensor exact = g.to(DType::Float64);                 // its squares would underflow in Float32
  const double size = std::sqrt(sum(exact * exact).item());  // at least its largest eigenvalue
  if (size < 1e-30) return zeros_like(x);
  g = g / size;
  Tensor product = identity / std::sqrt(size);
  for (int round = 1; round <= rounds; ++round) {
    const Tensor p = 3.4445 * identity - 4.775 * g + 2.0315 * matmul(g, g);
    product = matmul(p, product);
    if (round < rounds) g = matmul(matmul(p, g), p);
  }
  return matmul(product, x);
}

}  // namespace voxgrad::segment
