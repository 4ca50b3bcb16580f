#pragma once
#include <chrono>
#include <voxgrad/segmenter_training.hpp>

/// Shows how training goes on standard error: as a bar on a terminal, and as plain lines in a log.
class ProgressDisplay {
 public:
  ProgressDisplay();
  ~ProgressDisplay() { end_line(); }
  ProgressDisplay(const ProgressDisplay&) = delete;
  ProgressDisplay& operator=(const ProgressDisplay&) = delete;

  void show(const voxgrad::TrainingProgress& progress);

 private:
  void end_line();

  bool on_terminal_;
  bool line_is_open_ = false;
  std::chrono::steady_clock::time_point next_ = {};
};
