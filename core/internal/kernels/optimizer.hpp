// The optimizers' updates, each one pass over a parameter `w`, its gradient `g` and its state. The tensors have one
// shape and float dtype, and any strides. A state that is undefined turns off the feature that needs it.
#pragma once
#include <cstdint>
#include <voxgrad/tensor.hpp>

namespace voxgrad::kernels {

struct SgdStep {
  double lr;
  double weight_decay;
  double momentum;
  double dampening;
  bool nesterov;
};
void sgd_update(const Tensor& w, const Tensor& g, const Tensor& velocity, const SgdStep& step);

struct AdamStep {
  double lr;
  double weight_decay;
  bool decoupled;
  double beta1;
  double beta2;
  double eps;
  std::int64_t count;  ///< 1 in the first step
};
void adam_update(const Tensor& w, const Tensor& g, const Tensor& mean, const Tensor& mean_square,
                 const Tensor& max_square, const AdamStep& step);

struct RmspropStep {
  double lr;
  double weight_decay;
  double alpha;
  double eps;
  double momentum;
};
void rmsprop_update(const Tensor& w, const Tensor& g, const Tensor& mean_square, const Tensor& mean,
                    const Tensor& velocity, const RmspropStep& step);

struct AdagradStep {
  double lr;
  double weight_decay;
  double eps;
};
void adagrad_update(const Tensor& w, const Tensor& g, const Tensor& sum, const AdagradStep& step);

/// The sum of the squares, added up in float64.
double sum_of_squares(const Tensor& x);

/// x *= factor
void scale_in_place(const Tensor& x, double factor);

}  // namespace voxgrad::kernels
