// What is refused at once, so that a wrong file cannot take all of the memory or the day.
#pragma once
#include <cstdint>

#include "folders/limits.hpp"
#include "from_data.hpp"

namespace voxgrad::segment {

/// The background counts as one of them.
constexpr std::int64_t max_classes = 1024;
/// The largest whole number that every reader of JSON keeps exactly.
constexpr std::int64_t max_seed = (std::int64_t{1} << 53) - 1;
constexpr std::int64_t max_steps = 1'000'000'000;
constexpr std::int64_t max_folds = 1000;
constexpr double max_minutes = 1e6;

}  // namespace voxgrad::segment
