// What the guards of tape/guards.cpp know about where a tensor came from. A first reader can skip this file.
#pragma once
#include <cstdint>

#include "write_guard.hpp"

namespace voxgrad {

/// What ops have done to the first axis of the data that a tensor was computed from.
enum class FirstAxis { Own, Merged, Permuted };

/// They belong to one handle and follow it through ops, so `detach()` gives a tensor without them.
struct Marks {
  Watch watch;                   ///< on a recorded result, which must not be written to
  bool comes_from_grad = false;  ///< it is a gradient that is a constant, or was computed from one under a tape
  /// It needed a gradient, but was computed where no tape records. The tapes up to this serial have missed that.
  std::uint64_t missed_by = 0;
  FirstAxis first_axis = FirstAxis::Own;
};

}  // namespace voxgrad
