#pragma once
#include <chrono>
#include <optional>
#include <string>

namespace voxgrad {

struct ProgressBarOptions {
  std::string description = {};  ///< stands before the bar
  double delay = 0;              ///< the seconds to wait before anything is shown, so that a quick task stays silent
};

/// Shows on standard error how far a task has come, and how long the rest will take. On a terminal it is one line that
/// is redrawn. In a log it is a plain line every ten seconds.
///
///   vg::ProgressBar bar(steps);
///   for (int step = 1; step <= steps; ++step) bar.update(step, "loss 0.123");
class ProgressBar {
 public:
  explicit ProgressBar(double total, ProgressBarOptions options = {});
  /// Ends the line, so that what is printed next starts on its own.
  ~ProgressBar();
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;

  /// Says that `done` of the total is done. `note` is shown after the bar.
  void update(double done, const std::string& note = "");

 private:
  void end_line() noexcept;

  double total_;
  ProgressBarOptions options_;
  bool on_terminal_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  // The pace is measured from the first update, since a resumed task does not start at 0.
  std::optional<double> first_fraction_;
  double first_seconds_ = 0;
  double next_seconds_;  // when the next line is due
  bool has_shown_ = false;
  bool line_is_open_ = false;
};

}  // namespace voxgrad
