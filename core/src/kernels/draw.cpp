#include "kernels/draw.hpp"

#include <cmath>
#include <limits>
#include <numbers>

#include "kernels/dispatch.hpp"
#include "kernels/runs.hpp"

namespace voxgrad::kernels {
namespace {

/// Calls `fill(values, count, generator)` on pieces of `result`. Element i is made from position i of the stream, so
/// the threads' shares do not show.
template <class T, class Fill>
void draw(Tensor& result, Generator& generator, const Fill& fill) {
  T* const values = elements_to_write<T>(result);
  const std::int64_t count = result.numel();
  parallel_for(divide_up(count, elements_per_task), [&](std::int64_t task) {
    const std::int64_t first = task * elements_per_task;
    Generator own = generator;
    own.discard(first);
    fill(values + first, std::min(elements_per_task, count - first), own);
  });
  generator.discard(count + count % 2);
}

/// In [0, 1), from as many bits as a T holds: rounding a double could give 1.
template <class T>
T unit(Generator& generator) {
  constexpr int bits = std::numeric_limits<T>::digits;
  return static_cast<T>(static_cast<std::int64_t>(generator.next() >> (64 - bits))) / T(std::int64_t{1} << bits);
}

}  // namespace

Tensor draw_uniform(Tensor result, Generator& generator) {
  with_float_type(result.dtype(), [&]<class T>() {
    draw<T>(result, generator, [](T* values, std::int64_t count, Generator& own) {
      for (std::int64_t i = 0; i < count; ++i) values[i] = unit<T>(own);
    });
  });
  return result;
}

// Box and Muller's method turns two uniform numbers into two normal ones.
Tensor draw_normal(Tensor result, Generator& generator) {
  with_float_type(result.dtype(), [&]<class T>() {
    draw<T>(result, generator, [](T* values, std::int64_t count, Generator& own) {
      for (std::int64_t i = 0; i < count; i += 2) {
        const T radius = std::sqrt(-2 * std::log(1 - unit<T>(own)));
        const T angle = 2 * std::numbers::pi_v<T> * unit<T>(own);
        const T cosine = std::cos(angle);
        const T sine = std::sin(angle);
        values[i] = radius * cosine;
        if (i + 1 < count) values[i + 1] = radius * sine;
      }
    });
  });
  return result;
}

Tensor draw_whole(Tensor result, std::int64_t low, std::int64_t high, Generator& generator) {
  draw<std::int32_t>(result, generator, [&](std::int32_t* values, std::int64_t count, Generator& own) {
    for (std::int64_t i = 0; i < count; ++i) values[i] = static_cast<std::int32_t>(low + own.below(high - low));
  });
  return result;
}

}  // namespace voxgrad::kernels
