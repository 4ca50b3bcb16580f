#pragma once
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <voxgrad/unet.hpp>

#include "dataset/scan.hpp"
#include "plan/training_scans.hpp"
#include "predict/class_map.hpp"
#include "predict/mask_folder.hpp"

namespace voxgrad::segment {

/// A network, and the plan that says how to feed it.
struct Model {
  /// The first weights depend on `seed` alone.
  Model(Plan its_plan, std::uint64_t seed);

  /// The windows that cover a scan of this size and spacing. Errors start with `name`.
  SlidingWindow windows(Int3 size, const Lengths& spacing, const std::string& name) const;

  /// Of its plan and its weights.
  std::string fingerprint() const;

  Plan plan;
  UNet3d net;
  TrainingScans training_scans;
  Labelling labelling;
};

/// The trained model of one run folder.
Model load_model(const Path& run);

struct ClassifyOptions {
  bool mirror = false;         ///< average over each window's mirror images
  bool probabilities = false;  ///< return those too
  /// Gets the share of the work that is done, and may throw.
  std::function<void(double)> on_progress = {};
};

/// Runs the mean of models whose plans prepare a scan alike. The result is oriented as the scan is, and the scan is
/// left normalised. Errors start with `name`. Several threads may call this at once.
ClassMap classify(std::span<Model* const> models, Scan& scan, const std::string& name, const ClassifyOptions& options);

/// The last step of a prediction: a class that is `keep_largest` loses all of its other pieces.
Tensor keep_largest_pieces(const Tensor& classes, const std::vector<PlanClass>& plan_classes);

/// The dataset's own label values for those classes, in the smallest dtype that holds all of them.
Tensor labels_of(const Tensor& classes, const std::vector<PlanClass>& plan_classes);

/// What a mask of this scan is made from. `models` is their fingerprint.
MaskOrigin origin_of(const Scan& scan, const std::string& models);

/// Writes a predicted mask, with the names of its structures if the format has room for them.
void write_predicted(const Path& path, Volume mask, const Labelling& labelling, const VolumeIO& io);

}  // namespace voxgrad::segment
