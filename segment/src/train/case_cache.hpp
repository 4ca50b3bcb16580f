// Cases as the network sees them, kept on disk. Training maps a file for the time it takes to cut one patch, so the
// system keeps in memory what fits, and a dataset of any size trains the same way. A file holds, as this machine
// stores numbers:
//
//   int32  D, H, W, channels, classes
//   int32  for each class, how many anchors it has, then room for that many: offsets of voxels spread over it
//   float  the image, (C, D, H, W), oriented, normalised and resampled
//   int16  each voxel's class, (D, H, W)
#pragma once
#include <cstdint>
#include <optional>
#include <span>

#include "dataset/dataset.hpp"
#include "plan/plan.hpp"
#include "voxels/warp.hpp"

namespace voxgrad::segment {

/// Each voxel's place in `plan.classes`, or `ignored_class`: Int16 (D, H, W), oriented but not resampled.
Tensor read_classes(const Case& item, const Plan& plan, std::optional<std::int32_t> ignore_label);

void write_cached_case(const Path& file, const Case& item, const Plan& plan, std::optional<std::int32_t> ignore_label);

class CachedCase {
 public:
  explicit CachedCase(const Path& file);
  ~CachedCase();
  CachedCase(const CachedCase&) = delete;
  CachedCase& operator=(const CachedCase&) = delete;

  WarpSource buffers() const;
  /// Empty if the case lacks this class.
  std::span<const std::int32_t> anchors(std::int64_t index) const;

 private:
  void* mapping_ = nullptr;
  std::size_t bytes_ = 0;
};

}  // namespace voxgrad::segment
