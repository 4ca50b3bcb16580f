// The only file that includes spdlog. It stays clear of fail.hpp, because spdlog may bring another version of fmt.
#include <spdlog/cfg/env.h>
#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/spdlog.h>

#include <mutex>
#include <voxgrad/error.hpp>
#include <voxgrad/logging.hpp>

#include "log.hpp"

namespace voxgrad {
namespace {

std::mutex mutex;
std::shared_ptr<spdlog::logger> chosen;

std::shared_ptr<spdlog::logger> default_logger() {
  if (auto registered = spdlog::get("voxgrad")) return registered;
  auto made = spdlog::stderr_color_mt("voxgrad");
  made->set_pattern("%^%l%$: %v");
  spdlog::cfg::load_env_levels();
  return made;
}

}  // namespace

std::shared_ptr<spdlog::logger> logger() {
  const std::lock_guard lock(mutex);
  if (chosen == nullptr) chosen = default_logger();
  return chosen;
}

void set_logger(std::shared_ptr<spdlog::logger> replacement) {
  if (replacement == nullptr) throw Error("set_logger: the logger is null; for silence, set its level to off");
  const std::lock_guard lock(mutex);
  chosen = std::move(replacement);
}

void log_debug(const std::string& message) { logger()->log(spdlog::level::debug, spdlog::string_view_t(message)); }
void log_info(const std::string& message) { logger()->log(spdlog::level::info, spdlog::string_view_t(message)); }
void log_warning(const std::string& message) { logger()->log(spdlog::level::warn, spdlog::string_view_t(message)); }

}  // namespace voxgrad
