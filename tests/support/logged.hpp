#pragma once
#include <functional>
#include <string>
#include <vector>

/// The lines that the library logs while `work` runs.
std::vector<std::string> lines_logged_by(const std::function<void()>& work);
