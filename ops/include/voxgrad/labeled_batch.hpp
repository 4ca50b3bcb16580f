#pragma once
#include <cstdint>
#include <string>
#include <utility>
#include <vector>
#include <voxgrad/tensor.hpp>

namespace voxgrad {

/// Volumes with their targets. `const auto [images, labels] = batch;` takes the two tensors.
struct LabeledBatch {
  Tensor images = {};  ///< Float32, (N, C, D, H, W)
  Tensor labels = {};  ///< the samples' targets, stacked: Int32 (N, D, H, W) for masks, and (N) for classes
  std::vector<std::int64_t> indices = {};  ///< from a loader: each sample's index in the dataset before any split
  std::vector<std::string> names = {};     ///< from a loader or `collate`: each sample's name

  /// The tuple protocol, which structured bindings use.
  template <std::size_t I>
  Tensor& get() {
    return I == 0 ? images : labels;
  }
  template <std::size_t I>
  const Tensor& get() const {
    return I == 0 ? images : labels;
  }
};

}  // namespace voxgrad

template <>
struct std::tuple_size<voxgrad::LabeledBatch> : std::integral_constant<std::size_t, 2> {};
template <std::size_t I>
struct std::tuple_element<I, voxgrad::LabeledBatch> {
  using type = voxgrad::Tensor;
};
