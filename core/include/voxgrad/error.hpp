#pragma once
#include <stdexcept>

namespace voxgrad {

/// What voxgrad throws. The message names the op or file, what was expected and what came.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace voxgrad
