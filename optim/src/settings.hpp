// Checks of the counts in the state of an optimizer or a schedule.
#pragma once
#include <cmath>
#include <cstdint>
#include <string_view>
#include <voxgrad/tensor.hpp>

#include "checks.hpp"

namespace voxgrad {

/// Whether a saved tensor is one whole number, 0 or more. Counts are saved as float64, which is exact up to 2^53.
inline bool is_count(const Tensor& saved) {
  if (!saved.defined() || saved.numel() != 1) return false;
  const double value = saved.item();
  return value >= 0 && value <= 0x1p53 && value == std::floor(value);
}

inline std::int64_t checked_count(std::string_view who, std::string_view key, const Tensor& saved) {
  if (!is_count(saved)) fail("{}: \"{}\" must be a whole number from 0 up, but is {}", who, key, saved.item());
  return static_cast<std::int64_t>(saved.item());
}

}  // namespace voxgrad
