#pragma once
#include <limits>

namespace voxgrad::kernels {

/// How a reduction makes one number of two. All pass NaN on.
enum class Fold { Sum, Max, Min };

/// The number that a fold starts from.
template <class T>
constexpr T identity_of(Fold fold) {
  constexpr T infinity = std::numeric_limits<T>::infinity();
  return fold == Fold::Sum ? 0 : fold == Fold::Max ? -infinity : infinity;
}

}  // namespace voxgrad::kernels
