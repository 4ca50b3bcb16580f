#pragma once
#include <cstdint>
#include <functional>
#include <string>
#include <voxgrad/unet.hpp>

#include "dataset/scan.hpp"
#include "plan/training_scans.hpp"
#include "predict/class_map.hpp"

namespace voxgrad::segment {

/// A network, and the plan that says how to feed it.
struct Model {
  /// The first weights depend on `seed` alone.
  Model(Plan its_plan, std::uint64_t seed);

  /// The windows that cover a scan of this size and spacing. Errors start with `name`.
  SlidingWindow windows(Int3 size, const Lengths& spacing, const std::string& name) const;

  /// Each voxel's place in `plan.classes`, as Int16 (D, H, W), oriented as the scan is. It leaves the scan normalised.
  /// `before_window` gets the share of the windows that are done, and may throw. Several threads may call this at once.
  Tensor classify(Scan& scan, const std::string& name, const std::function<void(double)>& before_window);

  /// The dataset's own label values for those classes, in the smallest dtype that holds all of them.
  Tensor labels_of(const Tensor& classes) const;

  Plan plan;
  UNet3d net;
  TrainingScans training_scans;
};

}  // namespace voxgrad::segment
