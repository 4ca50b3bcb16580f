#include "kernels/bernoulli.hpp"

#include <cmath>

#include "layout.hpp"
#include "runs.hpp"

namespace voxgrad::kernels {

// One draw of 64 bits serves two elements. Each task skips to its own part of the stream.
Tensor bernoulli(const Shape& shape, double p, Generator& generator) {
  Tensor mask = empty_channels_last(shape, DType::Bool);
  bool* const first = elements_to_write<bool>(mask);
  const std::int64_t count = mask.numel();
  const auto threshold = static_cast<std::uint64_t>(std::ldexp(p, 32));

  parallel_for(divide_up(count, elements_per_task), [&](std::int64_t task) {
    Generator own = generator;
    own.discard(task * elements_per_task / 2);
    const std::int64_t end = std::min(count, (task + 1) * elements_per_task);
    for (std::int64_t i = task * elements_per_task; i < end; i += 2) {
      const std::uint64_t bits = own.next();
      first[i] = (bits >> 32) < threshold;
      if (i + 1 < end) first[i + 1] = (bits & 0xffffffff) < threshold;
    }
  });
  generator.discard(divide_up(count, 2));
  return mask;
}

}  // namespace voxgrad::kernels
