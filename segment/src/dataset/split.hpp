// Which cases are trained on, and which are held out to measure the result.
#pragma once
#include <cstdint>
#include <vector>

#include "dataset/dataset.hpp"

namespace voxgrad::segment {

/// Places in the dataset's list of cases, in order.
struct Split {
  std::vector<std::size_t> training = {};
  std::vector<std::size_t> validation = {};

  friend bool operator==(const Split&, const Split&) = default;
};

/// Holds out an even spread: for a fraction of 0.2, cases fold, fold + 5, fold + 10, ... No two folds share a case.
Split split_evenly(std::size_t cases, double fraction, std::int64_t fold);

/// From {"train": [names], "val": [names]}, where a missing "train" means the rest; from a list of those, one for each
/// fold, as in nnU-Net's splits_final.json; or from a list of the names to hold out.
Split read_split(const Path& path, const Dataset& dataset, std::int64_t fold);

}  // namespace voxgrad::segment
