// How far through its training a run is: counted in steps, or read from the clock.
#pragma once
#include <cstdint>

#include "plan/run_folder.hpp"

namespace voxgrad::segment {

/// What scoring the held-out cases will take.
struct ScoringCost {
  double seconds = 0;  ///< to read and compare them
  double steps = 0;    ///< to run their windows, in the time of a training step
};

/// Times are seconds since the command began.
class Schedule {
 public:
  /// Training starts at `now`, with `fraction` done. Under a time limit, it takes no more than `allowance` seconds.
  Schedule(const RunSettings& settings, const ScoringCost& scoring, double now, double fraction, double allowance);

  /// Notes that the run's step number `steps` has just ended, and returns the fraction that is now done.
  double advance(std::int64_t steps, double now);

  double seconds_left() const { return seconds_left_; }

 private:
  RunSettings settings_;
  ScoringCost scoring_;
  double start_;
  double last_;
  double fraction_;
  double allowance_;
  std::int64_t timed_steps_ = 0;
  double step_seconds_ = 0;
  double seconds_left_ = 0;
};

/// When all work has to end, to leave time for the report. Infinite if the run counts steps.
double deadline(const RunSettings& settings);

}  // namespace voxgrad::segment
