#include "progress_display.hpp"

#include <unistd.h>

#include <cmath>
#include <cstdio>
#include <string>
#include <utility>

ProgressDisplay::ProgressDisplay() : on_terminal_(::isatty(STDERR_FILENO) == 1) {}

void ProgressDisplay::show(const voxgrad::TrainingProgress& progress) {
  using namespace std::chrono_literals;
  const auto now = std::chrono::steady_clock::now();
  const bool is_last = progress.fraction >= 1;
  if (now < next_ && !is_last) return;
  next_ = now + (on_terminal_ ? 200ms : 10s);

  if (on_terminal_) {
    constexpr int width = 16;  // the whole line fits in 80 columns
    const std::string filled(static_cast<std::size_t>(width * progress.fraction), '#');
    std::fprintf(stderr, "\r\x1b[K[%-*s] ", width, filled.c_str());
  }
  const long left = std::lround(progress.seconds_left);
  std::fprintf(stderr, "%3d%%  step %ld  loss %.3f  Dice %.3f  %ld:%02ld left",
               static_cast<int>(100 * progress.fraction), static_cast<long>(progress.step), progress.loss,
               progress.dice, left / 60, left % 60);
  line_is_open_ = true;
  if (is_last || !on_terminal_) end_line();
}

void ProgressDisplay::end_line() {
  if (std::exchange(line_is_open_, false)) std::fputc('\n', stderr);
}
