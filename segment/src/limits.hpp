// What is refused at once, so that a wrong file cannot take all of the memory or the day.
#pragma once
#include <cstdint>

namespace voxgrad::segment {

/// In one scan, over all of its channels, both as stored and on the plan's grid.
constexpr std::int64_t max_voxels = std::int64_t{1} << 30;
constexpr std::int64_t max_channels = 256;
/// With the background.
constexpr std::int64_t max_classes = 1024;
constexpr std::int64_t max_json_bytes = 16 << 20;
constexpr int max_json_depth = 32;

/// The largest whole number that every reader of JSON keeps exactly.
constexpr std::int64_t max_seed = (std::int64_t{1} << 53) - 1;
constexpr std::int64_t max_steps = 1'000'000'000;
constexpr double max_minutes = 1e6;

}  // namespace voxgrad::segment
