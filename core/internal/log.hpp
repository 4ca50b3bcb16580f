// Writing to the library's logger without including spdlog, which is slow to compile.
#pragma once
#include <string>

namespace voxgrad {

void log_info(const std::string& message);
void log_warning(const std::string& message);
/// For a warning that a loop would otherwise repeat in every round.
void log_warning_once(const std::string& message);

}  // namespace voxgrad
