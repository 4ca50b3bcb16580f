#include <voxgrad/progress_bar.hpp>

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <utility>

namespace voxgrad {

ProgressBar::ProgressBar(double total, ProgressBarOptions options)
    : total_(total),
      options_(std::move(options)),
      on_terminal_(::isatty(STDERR_FILENO) == 1),
      next_seconds_(options_.delay) {}

ProgressBar::~ProgressBar() { end_line(); }

void ProgressBar::update(double done, const std::string& note) {
  const double seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  const double fraction = done < total_ ? std::max(0.0, done / total_) : 1;
  if (!first_fraction_) {
    first_fraction_ = fraction;
    first_seconds_ = seconds;
  }
  const bool is_last = fraction == 1;
  if (seconds < next_seconds_ && !(is_last && has_shown_)) return;
  next_seconds_ = seconds + (on_terminal_ ? 0.2 : 10);
  has_shown_ = true;

  std::string line = options_.description.empty() ? "" : options_.description + " ";
  if (on_terminal_) {
    constexpr int width = 16;
    std::string bar(static_cast<std::size_t>(width * fraction), '#');
    bar.resize(width, ' ');
    line += "[" + bar + "] ";
  }
  line += std::to_string(static_cast<int>(100 * fraction)) + "%  " + (note.empty() ? "" : note + "  ");
  if (const double gained = fraction - *first_fraction_; gained > 0 || is_last) {
    const long left = is_last ? 0 : std::lround((seconds - first_seconds_) * (1 - fraction) / gained);
    line += std::to_string(left / 60) + (left % 60 < 10 ? ":0" : ":") + std::to_string(left % 60) + " left";
  } else {
    line += "?:?? left";
  }
  // These codes return to the start of the line and clear it, and keep a long line from wrapping while it is written.
  std::fprintf(stderr, on_terminal_ ? "\r\x1b[K\x1b[?7l%s\x1b[?7h" : "%s", line.c_str());
  line_is_open_ = true;
  if (is_last || !on_terminal_) end_line();
}

void ProgressBar::end_line() noexcept {
  if (std::exchange(line_is_open_, false)) std::fputc('\n', stderr);
}

}  // namespace voxgrad
