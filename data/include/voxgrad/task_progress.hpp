#pragma once
#include <functional>
#include <string>

namespace voxgrad {

/// Hears how far a long task has come, such as checking a dataset or predicting one scan. `fraction` rises to 1. The
/// calls may come from any thread, but never two at once.
using TaskProgress = std::function<void(const std::string& task, double fraction)>;

}  // namespace voxgrad
