// The connected pieces of a mask (D, H, W) of whole numbers or Bool. Axes of size 1 in front are allowed, and kept.
#pragma once
#include <cstdint>
#include <vector>
#include <voxgrad/tensor.hpp>

namespace voxgrad {

struct ConnectedComponentsOptions {
  std::vector<std::int32_t> applied_labels = {};  ///< the labels to look at; by default all but 0
  int connectivity =
      3;  ///< voxels of one label are joined if they share a face (1), also an edge (2), or also a corner (3)
};

struct ConnectedComponents {
  /// Int32, in the mask's shape. The components are numbered from 1 in the order of their first voxels, and every other
  /// voxel is 0.
  Tensor numbers = {};
  std::vector<std::int32_t> labels = {};  ///< entry i is the label of component i + 1
  std::vector<std::int64_t> sizes = {};   ///< and its number of voxels
};

ConnectedComponents connected_components(const Tensor& mask, const ConnectedComponentsOptions& options = {});

/// A copy of the mask in which all but the largest component of each label are 0.
Tensor keep_largest_connected_component(const Tensor& mask, const ConnectedComponentsOptions& options = {});

}  // namespace voxgrad
