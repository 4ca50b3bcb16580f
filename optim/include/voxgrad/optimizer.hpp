#pragma once
#include <array>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>
#include <voxgrad/tensor.hpp>

namespace voxgrad {

/// Parameters with a learning rate or a weight decay of their own. What is left out comes from the optimizer.
struct ParamGroup {
  std::vector<Tensor> params = {};
  std::optional<double> lr = {};
  std::optional<double> weight_decay = {};
};

/// What an optimizer is given: a list of parameters, or a list of groups.
class ParamGroups {
 public:
  ParamGroups(const std::vector<Tensor>& parameters) : groups_{{.params = parameters}} {}
  ParamGroups(std::initializer_list<Tensor> parameters) : groups_{{.params = parameters}} {}
  ParamGroups(std::vector<ParamGroup> groups) : groups_(std::move(groups)) {}
  ParamGroups(std::initializer_list<ParamGroup> groups) : groups_(groups) {}

  const std::vector<ParamGroup>& groups() const { return groups_; }

 private:
  std::vector<ParamGroup> groups_;
};

/// Moves parameters against their gradients. This class keeps the groups and the state; a subclass gives the rule.
class Optimizer {
 public:
  virtual ~Optimizer() = default;
  Optimizer(Optimizer&&) = default;
  Optimizer& operator=(Optimizer&&) = default;

  /// Updates each parameter that has a gradient, in place. Never recorded.
  void step();
  /// Forgets the parameters' gradients.
  void zero_grad();

  /// A parameter that is listed twice in a group is updated once. One that is in two groups is an error.
  void add_param_group(const ParamGroup& group);
  /// The groups, with the learning rates and weight decays now in force.
  std::vector<ParamGroup> param_groups() const;

  /// The learning rate that the next step will use.
  double lr(std::int64_t group = 0) const;
  /// Sets the rate of every group. A schedule scales the rate that was last set.
  void set_lr(double lr);
  void set_lr(double lr, std::int64_t group);

  /// Learning rates, step counts and running averages. The averages share the optimizer's memory.
  StateDict state_dict() const;
  /// If anything does not fit, it lists every mismatch and changes nothing.
  void load_state_dict(const StateDict& state);

 protected:
  /// What the rule is given for one parameter.
  struct Update {
    Tensor parameter;
    Tensor gradient;
    std::vector<Tensor> state;  ///< one for each of `state_names`, shaped like the parameter; zeros at first
    std::int64_t step;          ///< 1 in this parameter's first update
    double lr;
    double weight_decay;
  };

  /// What a subclass says about itself.
  struct Rule {
    std::string name = {};
    std::vector<std::string> state_names = {};
    double lr = 0;
    double weight_decay = 0;
  };

  Optimizer(const ParamGroups& parameters, Rule rule);
  const std::string& name() const { return rule_.name; }
  /// Changes `update.parameter` and `update.state` in place.
  virtual void apply(const Update& update) = 0;

 private:
  friend class LRScheduler;
  friend class ReduceLROnPlateau;
  struct Rate {
    double initial;  // as the user set it
    double current;  // as a schedule has scaled it
  };
  struct Entry {
    Tensor parameter;
    std::size_t group;
    std::int64_t steps = 0;
    std::vector<Tensor> state = {};  // made at the first update, so frozen parameters cost nothing
  };

  Rate& rate_of(std::int64_t group) const;

  Rule rule_;
  std::vector<Entry> entries_;
  std::vector<double> weight_decays_;
  // Shared with schedules, so that they still work when the optimizer has been moved.
  std::shared_ptr<std::vector<Rate>> rates_ = std::make_shared<std::vector<Rate>>();
};

// ---- The update rules. In the formulas w is a parameter, and g is its gradient plus weight_decay * w.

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

// ---- Before a step

/// Scales the gradients down, all by one factor, until their joint Euclidean norm is at most `max_norm`.
/// Returns the norm that they had, which is NaN or infinite if any element was.
double clip_grad_norm(const std::vector<Tensor>& parameters, double max_norm);

}  // namespace voxgrad
