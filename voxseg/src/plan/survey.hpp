// The survey reads every case once. It finds all that is wrong before training starts, and measures what the planner
// needs to know.
#pragma once
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>
#include <voxgrad/volume_io.hpp>

#include "folders/dataset_folder.hpp"
#include "plan/plan.hpp"

namespace voxgrad::segment {

/// One label value in one case.
struct Structure {
  std::int32_t label = 0;
  std::int64_t voxels = 0;
  double cubic_mm = 0;
  std::int64_t largest_piece = 0;     ///< in voxels; 0 for the case's commonest label, where it is not worth finding
  Lengths thickness = {};             ///< the mean length of a line through it along each axis, in millimetres
  std::vector<Range> ranges = {};     ///< of each channel's values inside it
  std::array<double, 3> centre = {};  ///< along each axis, as a share of the scan's length
};

/// Sizes and spacings are in the standard orientation.
struct CaseSummary {
  Int3 size = 0;
  Lengths spacing = {};
  std::vector<Range> ranges = {};   ///< of each channel
  std::vector<Range> tissues = {};  ///< likewise, as `tissue_range` gives them
  std::vector<Structure> structures = {};
  std::string fingerprint = {};  ///< of the scan
  double seconds = 0;            ///< how long it took to read and measure
};

struct Survey {
  std::vector<CaseSummary> cases = {};               ///< as in the dataset
  std::map<std::int32_t, std::int64_t> voxels = {};  ///< of each label that occurs, except the ignored one
  std::optional<std::int32_t> ignore_label = {};
  bool partly_labeled = false;  ///< whether the ignored label occurs
  int workers = 1;              ///< how many cases may be in memory at once
};

/// Throws one error that lists every problem by file name. `before_case` is called before each case, from any thread,
/// and may throw.
Survey survey_dataset(const DatasetFolder& dataset, const VolumeIO& io, std::optional<std::int32_t> ignore_label,
                      const std::function<void()>& before_case);

}  // namespace voxgrad::segment
