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
  /// Finds the role of each value that `root` depends on. Throws if an op mixes the samples, or if it is not clear
  /// where they are. `needed` marks the parameters and all that is computed from them. `batch` is the value that has
  /// the samples along axis 0, or -1 if the caller has not said.
  SampleAxes(const Recording& tape, std::int64_t root, const std::vector<bool>& needed, std::int64_t batch);

  std::int64_t samples() const { return samples_; }
  const SampleRole& role(std::int64_t id) const { return roles_[id]; }
  /// Whether the entry's descriptor says how it treats the batch.
  bool is_known(std::int64_t index) const;
  /// The axis of an entry's input `i` that runs along the samples, or -1 if that input is the same for all of them.
  std::int64_t input_axis(std::int64_t index, std::int64_t i) const;

  [[noreturn]] void refuse_mixing(std::int64_t index) const;

 private:
  /// Input `i` of an entry, by which data may come onto the tape.
  struct Door {
    std::int64_t index;
    std::int64_t i;
  };

  std::vector<Door> find_doors(const std::vector<std::int64_t>& indices, const std::vector<bool>& needed) const;
  void count_samples(const std::vector<Door>& doors);
  void check_is_not_repeated(const TapeEntry& entry) const;
  SampleRole role_of_outputs(std::int64_t index, const std::vector<bool>& needed) const;
  std::int64_t output_axis(std::int64_t index, std::int64_t i, std::int64_t axis) const;

  const Recording& tape_;
  std::int64_t samples_ = 0;
  std::vector<SampleRole> roles_;
  std::vector<std::int64_t> data_inputs_;  // for each entry: the input by which the samples come in, or -1
};

}  // namespace voxgrad
