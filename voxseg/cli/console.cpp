#include "console.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <iostream>
#include <memory>
#include <stdexcept>
#include <system_error>

#include <voxgrad/progress_bar.hpp>

void make_writes_fail_cleanly() {
  std::signal(SIGXFSZ, SIG_IGN);
  std::signal(SIGPIPE, SIG_IGN);
  // The next file to be opened would get a closed stream's number. A file that is open for reading takes it instead.
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (::fcntl(stream, F_GETFD) < 0) ::open("/dev/null", O_RDONLY);
  }
}

void finish_output() {
  errno = 0;
  if (std::cout.flush() && std::fflush(stdout) == 0 && std::ferror(stdout) == 0) return;
  const std::string cause = errno == 0 ? "" : ": " + std::generic_category().message(errno);
  throw std::runtime_error("cannot write to standard output" + cause);
}

void complain(const std::string& problem) { std::cerr << "voxseg: " + problem + '\n'; }

voxgrad::TaskProgress show_task_progress() {
  struct Shown {
    std::string task;
    std::optional<voxgrad::ProgressBar> bar;
  };
  return [shown = std::make_shared<Shown>()](const std::string& task, double fraction) {
    if (!shown->bar || task != shown->task) {
      shown->task = task;
      shown->bar.emplace(1, voxgrad::ProgressBarOptions{.description = task, .delay = 1});
    }
    shown->bar->update(fraction);
    if (fraction >= 1) shown->bar.reset();
  };
}
