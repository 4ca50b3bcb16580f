// What is refused at once, so that a wrong file cannot take all of the memory or the day.
#pragma once
#include <cstdint>

namespace voxgrad::data {

/// The most voxels in one scan, over all of its channels, both as it is stored and after resampling.
constexpr std::int64_t max_voxels = std::int64_t{1} << 30;
constexpr std::int64_t max_channels = 256;
constexpr std::int64_t max_json_bytes = 16 << 20;
constexpr int max_json_depth = 32;

}  // namespace voxgrad::data
