#include <voxgrad/autocast.hpp>

#include "fail.hpp"
#include "modes.hpp"

namespace voxgrad {

Autocast::Autocast(DType dtype, bool enabled) : outer_(modes().autocast) {
  if (enabled && !is_half(dtype)) fail("Autocast: expected float16 or bfloat16, but got {}", to_string(dtype));
  modes().autocast = enabled ? std::optional(dtype) : std::nullopt;
}

Autocast::~Autocast() { modes().autocast = outer_; }

std::optional<DType> Autocast::current() { return modes().autocast; }

}  // namespace voxgrad
