#pragma once

namespace voxgrad {

/// While this lives, the first op on this thread to produce a NaN or an infinity, forward or backward, throws an
/// error that names the op and its module. It costs a pass over every result.
class DetectAnomaly {
 public:
  DetectAnomaly();
  ~DetectAnomaly();
  DetectAnomaly(const DetectAnomaly&) = delete;
  DetectAnomaly& operator=(const DetectAnomaly&) = delete;
};

}  // namespace voxgrad
