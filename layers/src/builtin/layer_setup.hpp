// What the layers' constructors share.
#pragma once
#include <cstdint>
#include <string>
#include <string_view>
#include <voxgrad/module.hpp>
#include <voxgrad/planar.hpp>

#include "fail.hpp"

namespace voxgrad {

/// Returns `value`, so that it can be used in a list of member initialisers.
inline std::int64_t checked_positive(std::string_view layer, std::string_view setting, std::int64_t value) {
  if (value < 1) fail("{}: {} must be 1 or more, but is {}", layer, setting, value);
  return value;
}

inline DType checked_dtype(std::string_view layer, const LayerOptions& options) {
  if (!is_floating_point(options.dtype)) {
    fail("{}: dtype must be a float such as float32, but is {}", layer, to_string(options.dtype));
  }
  return options.dtype;
}

inline Generator& generator_of(const LayerOptions& options) {
  return options.generator != nullptr ? *options.generator : default_generator();
}

/// "3" or "(1, 3, 3)"; for a 2-D layer, "3" or "(3, 5)".
inline std::string show(Int3 value, bool planar = false) {
  if (value.h == value.w && (planar || value.d == value.h)) return std::to_string(value.w);
  return planar ? to_string(Shape{value.h, value.w}) : to_string(value);
}

inline std::string show(Int2 value) { return show(value.with_depth(1), /*planar=*/true); }

}  // namespace voxgrad
