#pragma once
#include <algorithm>
#include <string_view>
#include <voxgrad/arguments.hpp>

#include "checks.hpp"

namespace voxgrad {

/// Each axis as a number in [0, rank). Throws if one is out of range or comes twice.
inline Shape checked_axes(std::string_view op, const Axes& axes, std::int64_t rank) {
  Shape checked;
  for (const std::int64_t given : axes.values()) {
    const std::int64_t axis = checked_axis(op, given, rank);
    if (std::ranges::count(checked, axis) > 0) {
      fail("{}: expected each axis once, but {} has axis {} twice", op, to_string(axes.values()), axis);
    }
    checked.push_back(axis);
  }
  return checked;
}

}  // namespace voxgrad
