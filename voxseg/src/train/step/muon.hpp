// Muon (Jordan et al., 2024) is SGD with momentum, but each layer's step is made an orthogonal matrix. A gradient is
// dominated by a few directions, and this moves the weights as far along all the others. It costs some small matrix
// products, and a network learns more in each step.
#pragma once
#include <voxgrad/optimizer.hpp>

namespace voxgrad::segment {

/// For the weights of hidden convolutions, each as a matrix with a row for each entry of its first axis.
class Muon : public Optimizer {
 public:
  Muon(const ParamGroups& parameters, double lr, double weight_decay);

 private:
  void apply(const Update& update) override;
};

/// For a Float32 matrix U S V^T, nearly U V^T: each singular value that is not tiny becomes 0.7 to 1.2.
Tensor orthogonalize(const Tensor& x);

}  // namespace voxgrad::segment
