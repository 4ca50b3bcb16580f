#pragma once
#include <memory>

namespace spdlog {
class logger;
}

namespace voxgrad {

/// The one logger that the library writes to. At first it is spdlog's logger named "voxgrad" if there is one, or
/// else a new one on standard error whose level follows `SPDLOG_LEVEL`.
std::shared_ptr<spdlog::logger> logger();

/// Sends the library's messages to another logger.
void set_logger(std::shared_ptr<spdlog::logger> replacement);

}  // namespace voxgrad
