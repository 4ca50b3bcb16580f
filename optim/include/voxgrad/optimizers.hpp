// The update rules. In the formulas w is a parameter, and g is its gradient plus weight_decay * w.
#pragma once
#include <array>
#include <voxgrad/optimizer.hpp>

namespace voxgrad {

struct SGDOptions {
  double lr = 1e-3;
  double momentum = 0;
  double dampening = 0;
  double weight_decay = 0;
  bool nesterov = false;
};

/// v = momentum * v + (1 - dampening) * g, starting as g;  w -= lr * v,  or lr * (g + momentum * v) with Nesterov.
class SGD : public Optimizer {
 public:
  explicit SGD(const ParamGroups& parameters, const SGDOptions& options = {});

 private:
  void apply(const Update& update) override;
  SGDOptions options_;
};

struct AdamOptions {
  double lr = 1e-3;
  std::array<double, 2> betas = {0.9, 0.999};
  double eps = 1e-8;
  double weight_decay = 0;
  bool amsgrad = false;                 ///< divide by the largest v so far
  bool decoupled_weight_decay = false;  ///< decay as AdamW does
};

/// m and v are running means of g and g^2, corrected for starting at zero;  w -= lr * m / (sqrt(v) + eps).
class Adam : public Optimizer {
 public:
  explicit Adam(const ParamGroups& parameters, const AdamOptions& options = {});

 private:
  void apply(const Update& update) override;
  AdamOptions options_;
};

struct AdamWOptions {
  double lr = 1e-3;
  std::array<double, 2> betas = {0.9, 0.999};
  double eps = 1e-8;
  double weight_decay = 1e-2;
  bool amsgrad = false;
};

/// Adam with the decay kept out of g: each step first does w *= 1 - lr * weight_decay.
class AdamW : public Adam {
 public:
  explicit AdamW(const ParamGroups& parameters, const AdamWOptions& options = {});
};

struct RMSpropOptions {
  double lr = 1e-2;
  double alpha = 0.99;
  double eps = 1e-8;
  double weight_decay = 0;
  double momentum = 0;
  bool centered = false;  ///< divide by the running deviation of g, not by its root mean square
};

/// v = alpha * v + (1 - alpha) * g^2;  w -= lr * g / (sqrt(v) + eps).
class RMSprop : public Optimizer {
 public:
  explicit RMSprop(const ParamGroups& parameters, const RMSpropOptions& options = {});

 private:
  void apply(const Update& update) override;
  RMSpropOptions options_;
};

struct AdagradOptions {
  double lr = 1e-2;
  double lr_decay = 0;
  double weight_decay = 0;
  double initial_accumulator_value = 0;
  double eps = 1e-10;
};

/// s += g^2;  w -= lr / (1 + (step - 1) * lr_decay) * g / (sqrt(s) + eps).
class Adagrad : public Optimizer {
 public:
  explicit Adagrad(const ParamGroups& parameters, const AdagradOptions& options = {});

 private:
  void apply(const Update& update) override;
  AdagradOptions options_;
};

}  // namespace voxgrad
