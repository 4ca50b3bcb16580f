#include "support/logged.hpp"

#include <spdlog/logger.h>
#include <spdlog/sinks/ostream_sink.h>

#include <sstream>
#include <voxgrad/logging.hpp>

std::vector<std::string> lines_logged_by(const std::function<void()>& work) {
  std::stringstream text;
  const auto original = voxgrad::logger();
  voxgrad::set_logger(std::make_shared<spdlog::logger>("test", std::make_shared<spdlog::sinks::ostream_sink_mt>(text)));
  try {
    work();
  } catch (...) {
    voxgrad::set_logger(original);
    throw;
  }
  voxgrad::set_logger(original);
  std::vector<std::string> lines;
  for (std::string line; std::getline(text, line);) lines.push_back(line);
  return lines;
}
