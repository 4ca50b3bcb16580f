#pragma once
#include <memory>
#include <sstream>
#include <string>
#include <voxgrad/logging.hpp>

/// Collects what the library logs for as long as it lives.
class LogCapture {
 public:
  LogCapture();
  ~LogCapture() { voxgrad::set_logger(before_); }
  LogCapture(const LogCapture&) = delete;
  LogCapture& operator=(const LogCapture&) = delete;

  std::string text() const { return out_.str(); }

 private:
  std::ostringstream out_;
  std::shared_ptr<spdlog::logger> before_ = voxgrad::logger();
};
