// How well predicted labels overlap the true ones.
#pragma once
#include <cstdint>
#include <vector>
#include <voxgrad/tensor.hpp>

namespace voxgrad {

struct DiceOptions {
  std::int64_t ignore_index = -100;  ///< voxels with this true label do not count
};

/// 2 |P and T| / (|P| + |T|) for each class, from 0 up; NaN for a class that is in neither.
/// `prediction` and `truth` have one shape, and hold whole numbers in [0, classes).
std::vector<double> dice_scores(const Tensor& prediction, const Tensor& truth, std::int64_t classes,
                                const DiceOptions& options = {});

/// The mean of those scores, leaving out class 0 and classes that are in neither. NaN if that leaves none.
double mean_dice(const Tensor& prediction, const Tensor& truth, std::int64_t classes, const DiceOptions& options = {});

}  // namespace voxgrad
