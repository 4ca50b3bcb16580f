// Learning rates that change with time. In the formulas lr is the optimizer's own rate, and t counts calls of step().
#pragma once
#include <cstdint>
#include <functional>
#include <memory>
#include <vector>
#include <voxgrad/optimizer.hpp>

namespace voxgrad {

/// Sets an optimizer's rates from a formula: at once for t = 0, and again at each `step()`.
class LRScheduler {
 public:
  /// The rate at time `t`, for a group whose own rate is `lr`.
  using Formula = std::function<double(double lr, std::int64_t t)>;
  LRScheduler(Optimizer& optimizer, Formula formula);

  /// Call it after the optimizer's step: once a step, or once an epoch.
  void step();
  /// t
  std::int64_t steps() const { return steps_; }

  StateDict state_dict() const;
  /// Also sets the optimizer's rates to those of the loaded time.
  void load_state_dict(const StateDict& state);

 private:
  friend class SequentialLR;
  void go_to(std::int64_t t);

  std::shared_ptr<std::vector<Optimizer::Rate>> rates_;
  Formula formula_;
  std::int64_t steps_ = 0;
};

/// lr * (1 - t / total_iters)^power, and 0 after `total_iters`.
class PolynomialLR : public LRScheduler {
 public:
  explicit PolynomialLR(Optimizer& optimizer, std::int64_t total_iters = 5, double power = 1);
};

/// lr * gamma^floor(t / step_size)
class StepLR : public LRScheduler {
 public:
  StepLR(Optimizer& optimizer, std::int64_t step_size, double gamma = 0.1);
};

/// lr * gamma^(the number of milestones that t has reached)
class MultiStepLR : public LRScheduler {
 public:
  MultiStepLR(Optimizer& optimizer, const std::vector<std::int64_t>& milestones, double gamma = 0.1);
};

/// lr * gamma^t
class ExponentialLR : public LRScheduler {
 public:
  ExponentialLR(Optimizer& optimizer, double gamma);
};

/// eta_min + (lr - eta_min) * (1 + cos(pi * t / t_max)) / 2
class CosineAnnealingLR : public LRScheduler {
 public:
  CosineAnnealingLR(Optimizer& optimizer, std::int64_t t_max, double eta_min = 0);
};

struct LinearLROptions {
  double start_factor = 1.0 / 3;
  double end_factor = 1;
  std::int64_t total_iters = 5;
};

/// Warm-up: a straight line from lr * start_factor to lr * end_factor, where it then stays.
class LinearLR : public LRScheduler {
 public:
  explicit LinearLR(Optimizer& optimizer, const LinearLROptions& options = {});
};

/// lr * factor(t)
class LambdaLR : public LRScheduler {
 public:
  LambdaLR(Optimizer& optimizer, std::function<double(std::int64_t t)> factor);
};

/// One schedule after another. Each milestone is the time at which the next one starts, from its own t = 0.
class SequentialLR : public LRScheduler {
 public:
  SequentialLR(Optimizer& optimizer, const std::vector<LRScheduler>& schedulers,
               const std::vector<std::int64_t>& milestones);

 private:
  static Formula join(const std::vector<LRScheduler>& schedulers, const std::vector<std::int64_t>& milestones);
};

enum class PlateauMode { Min, Max };
enum class ThresholdMode { Rel, Abs };

struct ReduceLROnPlateauOptions {
  PlateauMode mode = PlateauMode::Min;  ///< whether the metric should fall, like a loss, or rise, like a Dice score
  double factor = 0.1;
  std::int64_t patience = 10;  ///< steps without improvement that are let pass
  double threshold = 1e-4;     ///< a smaller improvement does not count
  ThresholdMode threshold_mode = ThresholdMode::Rel;
  std::int64_t cooldown = 0;  ///< steps after a reduction that are not counted
  double min_lr = 0;
  double eps = 1e-8;  ///< a smaller reduction is not made
};

/// Multiplies the rates by `factor` whenever a metric has stopped improving.
class ReduceLROnPlateau {
 public:
  explicit ReduceLROnPlateau(Optimizer& optimizer, const ReduceLROnPlateauOptions& options = {});

  /// Call it after each validation.
  void step(double metric);

  /// The best metric and the counters. The rates themselves are in the optimizer's state.
  StateDict state_dict() const;
  void load_state_dict(const StateDict& state);

 private:
  bool improves(double metric) const;

  std::shared_ptr<std::vector<Optimizer::Rate>> rates_;
  ReduceLROnPlateauOptions options_;
  double best_;
  std::int64_t bad_steps_ = 0;
  std::int64_t cooldown_left_ = 0;
};

}  // namespace voxgrad
