#include "support/logged.hpp"

#include <sstream>

#include "support/log_capture.hpp"

std::vector<std::string> lines_logged_by(const std::function<void()>& work) {
  const LogCapture log;
  work();
  std::istringstream text(log.text());
  std::vector<std::string> lines;
  for (std::string line; std::getline(text, line);) lines.push_back(line);
  return lines;
}
