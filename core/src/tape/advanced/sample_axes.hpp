// Follows the samples of a batch through a tape, for per-sample gradients.
#pragma once
#include <cstdint>
#include <vector>

#include "tape/recording.hpp"

namespace voxgrad {

/// What a value has to do with the samples.
struct SampleRole {
  enum Kind {
    Shared,   ///< it is the same for all samples: a parameter, or something computed from parameters
    Batched,  ///< each sample has an equal part of `axis`, in order
    Total,    ///< it is a sum of one term for each sample, as the loss is
  };
  Kind kind = Shared;
  std::int64_t axis = -1;
  std::int64_t summed_by = -1;  ///< for a total: the entry that added the samples up
};

class SampleAxes {
 public:
  /// Finds the role of each value that `root` depends on. Throws if an op mixes the samples.
  /// `needed` marks the parameters and all that is computed from them.
  SampleAxes(const Recording& tape, std::int64_t root, const std::vector<bool>& needed);

  std::int64_t samples() const { return samples_; }
  const SampleRole& role(std::int64_t id) const { return roles_[id]; }
  /// Whether the entry is a built-in op that is known to keep its samples apart.
  bool is_known(std::int64_t index) const;
  /// The axis of an entry's input `i` that runs along the samples, or -1 if that input is the same for all of them.
  std::int64_t input_axis(std::int64_t index, std::int64_t i) const;

  [[noreturn]] void refuse_mixing(std::int64_t index) const;

 private:
  void count_samples(const std::vector<bool>& behind, const std::vector<bool>& needed);
  SampleRole role_of_outputs(std::int64_t index, const std::vector<bool>& needed) const;
  bool brings_data(std::int64_t index, std::int64_t i) const;
  std::int64_t output_axis(std::int64_t index, std::int64_t i, std::int64_t axis) const;

  const Recording& tape_;
  std::int64_t samples_ = 0;
  std::vector<SampleRole> roles_;
  std::vector<bool> makes_weight_;  // for each value: whether it goes into a layer's weight or bias
};

}  // namespace voxgrad
