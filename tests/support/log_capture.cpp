#include "support/log_capture.hpp"

#include <spdlog/logger.h>
#include <spdlog/sinks/ostream_sink.h>

LogCapture::LogCapture() {
  voxgrad::set_logger(std::make_shared<spdlog::logger>("test", std::make_shared<spdlog::sinks::ostream_sink_mt>(out_)));
}
