// The only file that includes spdlog. It stays clear of fail.hpp, because spdlog may bring another version of fmt.
#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/spdlog.h>

#include <cctype>
#include <cstdlib>
#include <mutex>
#include <optional>
#include <set>
#include <sstream>
#include <voxgrad/error.hpp>
#include <voxgrad/logging.hpp>

#include "log.hpp"

namespace voxgrad {
namespace {

std::mutex mutex;
std::shared_ptr<spdlog::logger> chosen;

/// The level that a setting such as "warn" or "off,voxgrad=debug" gives this library's logger, if any.
/// spdlog's own reader of SPDLOG_LEVEL is no use here, because it also resets every logger of the host program.
std::optional<spdlog::level::level_enum> level_in(std::string setting) {
  std::erase(setting, ' ');
  std::optional<spdlog::level::level_enum> for_all;
  std::istringstream items(setting);
  for (std::string item; std::getline(items, item, ',');) {
    const bool is_ours = item.starts_with("voxgrad=");
    std::string word = is_ours ? item.substr(item.find('=') + 1) : item;
    for (char& letter : word) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
    const spdlog::level::level_enum level = spdlog::level::from_str(word);
    if (level == spdlog::level::off && word != "off") continue;  // another logger's, or no level at all
    if (is_ours) return level;
    for_all = level;
  }
  return for_all;
}

std::shared_ptr<spdlog::logger> default_logger() {
  if (auto registered = spdlog::get("voxgrad")) return registered;
  auto made = spdlog::stderr_color_mt("voxgrad");
  made->set_pattern("%^%l%$: %v");
  const char* setting = std::getenv("SPDLOG_LEVEL");
  if (const auto level = level_in(setting != nullptr ? setting : "")) made->set_level(*level);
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

void log_info(const std::string& message) { logger()->log(spdlog::level::info, spdlog::string_view_t(message)); }
void log_warning(const std::string& message) { logger()->log(spdlog::level::warn, spdlog::string_view_t(message)); }

void log_warning_once(const std::string& message) {
  static std::set<std::string> said;
  {
    const std::lock_guard lock(mutex);
    if (!said.insert(message).second) return;
  }
  log_warning(message);
}

}  // namespace voxgrad
