#include "train/step/schedule.hpp"

#include <algorithm>
#include <cmath>

namespace voxgrad::segment {

Schedule::Schedule(const RunSettings& settings, const ScoringCost& scoring, double now, double fraction,
                   double allowance)
    : settings_(settings), scoring_(scoring), start_(now), last_(now), fraction_(fraction), allowance_(allowance) {}

double Schedule::advance(std::int64_t steps, double now) {
  const double taken = now - last_;
  last_ = now;
  // The time of a step is a running mean over about fifty steps, so it follows a machine that gets busier. A step
  // counts as at most four times that mean, so that one pause does not.
  const double usual = timed_steps_ == 0 ? taken : std::min(taken, 4 * step_seconds_);
  step_seconds_ = std::lerp(step_seconds_, usual, 1.0 / std::min<std::int64_t>(++timed_steps_, 50));
  if (settings_.steps) {
    seconds_left_ = step_seconds_ * (*settings_.steps - steps);
    return fraction_ = static_cast<double>(steps) / *settings_.steps;
  }

  // Scoring gets up to a third of the time. Past that, a better model is worth more than a score for every case.
  const double scoring = scoring_.seconds + scoring_.steps * step_seconds_;
  const double kept = std::min(scoring, (deadline(settings_) - start_) / 3) + step_seconds_;
  seconds_left_ = std::max(0.0, std::min(deadline(settings_) - kept, start_ + allowance_) - now);
  // What is left of the schedule is spread over what is left of the time, whichever way the estimates have moved.
  return fraction_ = seconds_left_ > 0 ? std::lerp(fraction_, 1.0, taken / (taken + seconds_left_)) : 1;
}

double deadline(const RunSettings& settings) {
  if (!settings.minutes) return INFINITY;
  const double limit = 60 * *settings.minutes;
  return limit - std::min(0.2 * limit, 1 + 0.005 * limit);
}

}  // namespace voxgrad::segment
