// What modules and optimizers need in order to replace their state.
#pragma once
#include <string>
#include <string_view>
#include <vector>
#include <voxgrad/tensor.hpp>

namespace voxgrad {

/// How a state differs from the one that was expected.
struct StateMismatches {
  std::vector<std::string> missing = {};     ///< keys
  std::vector<std::string> unexpected = {};  ///< keys
  std::vector<std::string> wrong = {};       ///< sentences

  /// Throws an error that lists them all, if there are any.
  void refuse_any(std::string_view who) const;
};

/// Compares keys and shapes. Dtypes may differ, since loading converts.
StateMismatches compare_state(const StateDict& expected, const StateDict& given);

/// Gives a leaf another dtype, so that every handle to it sees the change, and forgets its gradient.
void convert_in_place(const Tensor& leaf, DType dtype);

/// Makes a half-precision leaf's gradient float32, until it is forgotten.
void widen_gradient(const Tensor& leaf);

/// A number that two handles share if they are one tensor, for finding repeats in a long list.
std::uint64_t identity_of(const Tensor& tensor);

}  // namespace voxgrad
