#include <voxgrad/autocast.hpp>

#include "fail.hpp"

namespace voxgrad {
namespace {
thread_local std::optional<DType> in_force;
}

Autocast::Autocast(DType dtype, bool enabled) : outer_(in_force) {
  if (enabled && !is_half(dtype)) fail("Autocast: expected float16 or bfloat16, but got {}", to_string(dtype));
  in_force = enabled ? std::optional(dtype) : std::nullopt;
}

Autocast::~Autocast() { in_force = outer_; }

std::optional<DType> Autocast::current() { return in_force; }

}  // namespace voxgrad
