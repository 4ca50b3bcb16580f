#pragma once
#include <cstdint>
#include <functional>
#include <string>
#include <voxgrad/unet.hpp>

#include "dataset/scan.hpp"
#include "plan/plan.hpp"
#include "predict/sliding_window.hpp"

namespace voxgrad::segment {

/// A network, and the plan that says how to feed it.
struct Model {
  /// The first weights depend on `seed` alone.
  Model(Plan its_plan, std::uint64_t seed);

  /// Those that cover a scan. Errors start with `name`.
  SlidingWindow windows(Int3 size, const Spacing& spacing, const std::string& name) const;

  /// Each voxel's place in `plan.classes`, as Int16 (D, H, W), oriented as the scan is. It leaves the scan normalised.
  /// `may_stop` is called before each window, and may throw. Several threads may call this at once.
  Tensor classify(Scan& scan, const std::string& name, const std::function<void()>& may_stop = {});

  /// The dataset's own label values for those classes, in the smallest dtype that holds all of them.
  Tensor labels_of(const Tensor& classes) const;

  Plan plan;
  UNet3d net;
};

}  // namespace voxgrad::segment
