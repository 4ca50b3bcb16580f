#pragma once
#include <array>
#include <cstdint>

#include "for_floats.hpp"
#include "kernels/formula.hpp"

namespace voxgrad::kernels::simd {

/// y[i] = formula(inputs[0][i], inputs[1][i], ...) for i below `count`, a multiple of `max_lanes`.
template <class T>
struct FormulaBlock {
  const T* input(int k, std::int64_t i) const { return inputs[k] + i * std::int64_t{!is_constant[k]}; }

  std::array<const T*, 4> inputs = {};
  std::array<bool, 4> is_constant = {};  ///< such an input holds only its first `max_lanes` elements
  T* y = nullptr;
  std::int64_t count = 0;
};

template <class T>
using FormulaLoop = void (*)(Formula formula, const FormulaBlock<T>& block);

ForFloats<FormulaLoop> formula_loops();

}  // namespace voxgrad::kernels::simd
