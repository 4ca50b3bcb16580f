#include <algorithm>
#include <cmath>
#include <numbers>
#include <voxgrad/schedules.hpp>

#include "settings.hpp"
#include "state.hpp"

namespace voxgrad {
namespace {

using Formula = LRScheduler::Formula;

// How far t is on the way to `total`, from 0 to 1.
double progress(std::int64_t t, std::int64_t total) { return static_cast<double>(std::min(t, total)) / total; }

// A formula checks its settings when it is made, which is before the schedule touches the optimizer.

Formula polynomial(std::int64_t total_iters, double power) {
  check_at_least("PolynomialLR", "total_iters", total_iters, 1);
  check_at_least("PolynomialLR", "power", power, 0);
  return [=](double lr, std::int64_t t) { return lr * std::pow(1 - progress(t, total_iters), power); };
}

Formula stairs(const char* who, std::int64_t step_size, double gamma) {
  check_at_least(who, "step_size", step_size, 1);
  check_at_least(who, "gamma", gamma, 0);
  return [=](double lr, std::int64_t t) {
    const std::int64_t drops = t / step_size;
    return lr * std::pow(gamma, drops);
  };
}

Formula uneven_stairs(const std::vector<std::int64_t>& milestones, double gamma) {
  check_at_least("MultiStepLR", "gamma", gamma, 0);
  return [=](double lr, std::int64_t t) {
    const auto is_reached = [t](std::int64_t milestone) { return milestone <= t; };
    return lr * std::pow(gamma, std::count_if(milestones.begin(), milestones.end(), is_reached));
  };
}

Formula cosine(std::int64_t t_max, double eta_min) {
  check_at_least("CosineAnnealingLR", "t_max", t_max, 1);
  check_at_least("CosineAnnealingLR", "eta_min", eta_min, 0);
  return [=](double lr, std::int64_t t) {
    return eta_min + (lr - eta_min) * (1 + std::cos(std::numbers::pi * t / t_max)) / 2;
  };
}

Formula line(const LinearLROptions& options) {
  check_fraction("LinearLR", "start_factor", options.start_factor);
  check_fraction("LinearLR", "end_factor", options.end_factor);
  check_at_least("LinearLR", "total_iters", options.total_iters, 1);
  return [=](double lr, std::int64_t t) {
    return lr * std::lerp(options.start_factor, options.end_factor, progress(t, options.total_iters));
  };
}

Formula scaled_by(std::function<double(std::int64_t)> factor) {
  if (!factor) fail("LambdaLR: expected a function, but got an empty one");
  return [factor = std::move(factor)](double lr, std::int64_t t) { return lr * factor(t); };
}

}  // namespace

LRScheduler::LRScheduler(Optimizer& optimizer, Formula formula)
    : rates_(optimizer.rates_), formula_(std::move(formula)) {
  if (!formula_) fail("LRScheduler: expected a formula, but got an empty function");
  go_to(0);
}

void LRScheduler::step() { go_to(steps_ + 1); }

// The rates depend on t alone, not on the rates before, so rounding never builds up and t is the whole state.
void LRScheduler::go_to(std::int64_t t) {
  std::vector<Optimizer::Rate> rates = *rates_;
  for (Optimizer::Rate& rate : rates) {
    rate.current = formula_(rate.initial, t);
    check_at_least("LRScheduler", fmt::format("the rate at step {}", t), rate.current, 0);
  }
  *rates_ = std::move(rates);
  steps_ = t;
}

StateDict LRScheduler::state_dict() const { return {{"step", full({}, steps_, DType::Float64)}}; }

void LRScheduler::load_state_dict(const StateDict& state) {
  compare_state(state_dict(), state).refuse_any("LRScheduler");
  go_to(checked_count("LRScheduler::load_state_dict", "step", state.at("step")));
}

PolynomialLR::PolynomialLR(Optimizer& optimizer, std::int64_t total_iters, double power)
    : LRScheduler(optimizer, polynomial(total_iters, power)) {}

StepLR::StepLR(Optimizer& optimizer, std::int64_t step_size, double gamma)
    : LRScheduler(optimizer, stairs("StepLR", step_size, gamma)) {}

MultiStepLR::MultiStepLR(Optimizer& optimizer, const std::vector<std::int64_t>& milestones, double gamma)
    : LRScheduler(optimizer, uneven_stairs(milestones, gamma)) {}

ExponentialLR::ExponentialLR(Optimizer& optimizer, double gamma)
    : LRScheduler(optimizer, stairs("ExponentialLR", 1, gamma)) {}

CosineAnnealingLR::CosineAnnealingLR(Optimizer& optimizer, std::int64_t t_max, double eta_min)
    : LRScheduler(optimizer, cosine(t_max, eta_min)) {}

LinearLR::LinearLR(Optimizer& optimizer, const LinearLROptions& options) : LRScheduler(optimizer, line(options)) {}

LambdaLR::LambdaLR(Optimizer& optimizer, std::function<double(std::int64_t)> factor)
    : LRScheduler(optimizer, scaled_by(std::move(factor))) {}

SequentialLR::SequentialLR(Optimizer& optimizer, const std::vector<LRScheduler>& schedulers,
                           const std::vector<std::int64_t>& milestones)
    : LRScheduler(optimizer, join(schedulers, milestones)) {}

Formula SequentialLR::join(const std::vector<LRScheduler>& schedulers, const std::vector<std::int64_t>& milestones) {
  if (schedulers.size() != milestones.size() + 1) {
    fail("SequentialLR: {} milestones need {} schedules, but there are {}", milestones.size(), milestones.size() + 1,
         schedulers.size());
  }
  Shape starts = milestones;
  starts.insert(starts.begin(), 0);
  if (!std::is_sorted(starts.begin(), starts.end())) {
    fail("SequentialLR: milestones must rise from 0, but are {}", to_string(milestones));
  }
  return [=](double lr, std::int64_t t) {
    const auto stage = std::upper_bound(starts.begin(), starts.end(), t) - starts.begin() - 1;
    return schedulers[stage].formula_(lr, t - starts[stage]);
  };
}

}  // namespace voxgrad
