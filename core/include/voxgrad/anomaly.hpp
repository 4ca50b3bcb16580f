#pragma once
#include <memory>

namespace voxgrad {

/// While this lives, the first op on this thread to produce a NaN or an infinity, forward or backward, throws an
/// error that names the op and its module. It costs a pass over every result.
class DetectAnomaly {
 public:
  [[nodiscard]] DetectAnomaly();
  ~DetectAnomaly();
  DetectAnomaly(const DetectAnomaly&) = delete;
  DetectAnomaly& operator=(const DetectAnomaly&) = delete;

 private:
  struct Detector;
  std::unique_ptr<Detector> detector_;
};

}  // namespace voxgrad
