// Which cases are trained on, and which are held out to measure the result.
#pragma once
#include <cstdint>
#include <vector>

#include "folders/dataset_folder.hpp"

namespace voxgrad::data {

/// Indices into the dataset's list of cases, in order.
struct Split {
  std::vector<std::size_t> training = {};
  std::vector<std::size_t> validation = {};
  std::vector<std::size_t> test = {};  ///< kept for a later test: neither trained on nor scored

  friend bool operator==(const Split&, const Split&) = default;
};

/// Holds out an even spread: for a fraction of 0.2, cases fold, fold + 5, fold + 10, ... No two folds share a case.
Split split_evenly(std::size_t cases, double fraction, std::int64_t fold);

/// Reads {"train": [names], "val": [names], "test": [names]}, where a missing "train" means all the other cases. The
/// file may also be a list of those, one for each fold, as nnU-Net's splits_final.json is, or a list of the names to
/// hold out.
Split read_split(const Path& path, const std::vector<CaseFiles>& cases, std::int64_t fold);

/// The indices of the cases that are in no part of the split.
std::vector<std::size_t> left_out(const Split& split, std::size_t cases);

}  // namespace voxgrad::data
