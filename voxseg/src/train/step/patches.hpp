#pragma once
#include <cstdint>
#include <vector>
#include <voxgrad/sample.hpp>

#include "plan/plan.hpp"
#include "train/step/case_cache.hpp"

namespace voxgrad::segment {

/// Cuts augmented patches from cached cases. It has no state: a batch depends on the seed and its arguments alone, so
/// a resumed run goes on with the same patches, and ranks get different ones by asking for different numbers.
///
/// It is not a `DataLoader`, which prepares batches ahead: the augmentation fades along the schedule, and under a time
/// limit the place in the schedule is known only when the step begins.
class PatchSampler {
 public:
  PatchSampler(Plan plan, std::vector<Path> files, std::uint64_t seed);

  /// `fraction` is how much of the schedule has passed.
  LabeledBatch batch(std::int64_t number, double fraction) const;

 private:
  Sample cut_patch(std::int64_t number, double fraction) const;

  Plan plan_;
  std::vector<Path> files_;
  std::uint64_t seed_;

  struct Supply {
    std::int64_t index;              // of a class
    std::vector<std::size_t> cases;  // that have it
  };
  std::vector<Supply> background_;  // one entry, or none if only structures are labelled
  std::vector<Supply> structures_;
};

}  // namespace voxgrad::segment
