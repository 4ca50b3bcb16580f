#include <algorithm>
#include <limits>
#include <voxgrad/schedules.hpp>

#include "settings.hpp"
#include "state.hpp"

namespace voxgrad {

constexpr const char* who = "ReduceLROnPlateau";

ReduceLROnPlateau::ReduceLROnPlateau(Optimizer& optimizer, const ReduceLROnPlateauOptions& options)
    : rates_(optimizer.rates_),
      options_(options),
      best_((options.mode == PlateauMode::Min ? 1 : -1) * std::numeric_limits<double>::infinity()) {
  if (!(options.factor >= 0 && options.factor < 1))
    fail("{}: factor must be in [0, 1), but is {}", who, options.factor);
  check_at_least(who, "patience", options.patience, 0);
  check_at_least(who, "threshold", options.threshold, 0);
  check_at_least(who, "cooldown", options.cooldown, 0);
  check_at_least(who, "min_lr", options.min_lr, 0);
  check_at_least(who, "eps", options.eps, 0);
}

bool ReduceLROnPlateau::improves(double metric) const {
  const double margin = options_.mode == PlateauMode::Min ? -options_.threshold : options_.threshold;
  const double bar = options_.threshold_mode == ThresholdMode::Rel ? best_ * (1 + margin) : best_ + margin;
  return options_.mode == PlateauMode::Min ? metric < bar : metric > bar;
}

void ReduceLROnPlateau::step(double metric) {
  ++bad_steps_;
  if (improves(metric)) {
    best_ = metric;
    bad_steps_ = 0;
  }
  if (cooldown_left_ > 0) {
    --cooldown_left_;
    bad_steps_ = 0;
  }
  if (bad_steps_ <= options_.patience) return;

  for (Optimizer::Rate& rate : *rates_) {
    const double lower = std::max(rate.current * options_.factor, options_.min_lr);
    // The initial rate falls alike, so that another schedule on this optimizer does not undo the reduction.
    if (rate.current - lower > options_.eps) rate = {.initial = rate.initial * lower / rate.current, .current = lower};
  }
  cooldown_left_ = options_.cooldown;
  bad_steps_ = 0;
}

StateDict ReduceLROnPlateau::state_dict() const {
  return {{"best", full({}, best_, DType::Float64)},
          {"num_bad_epochs", full({}, bad_steps_, DType::Float64)},
          {"cooldown_counter", full({}, cooldown_left_, DType::Float64)}};
}

void ReduceLROnPlateau::load_state_dict(const StateDict& state) {
  compare_state(state_dict(), state).refuse_any(who);
  const std::int64_t bad_steps = checked_count(who, "num_bad_epochs", state.at("num_bad_epochs"));
  cooldown_left_ = checked_count(who, "cooldown_counter", state.at("cooldown_counter"));
  bad_steps_ = bad_steps;
  best_ = state.at("best").item();
}

}  // namespace voxgrad
