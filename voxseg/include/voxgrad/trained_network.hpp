// The network of a run by itself, for use without a `Segmenter`.
#pragma once
#include <filesystem>
#include <string>
#include <voxgrad/unet.hpp>

namespace voxgrad {

struct TrainedNetwork {
  UNet3d net;        ///< in eval mode
  Int3 patch_size;   ///< of the windows that it predicts
  std::string plan;  ///< as JSON, in the format of plan.json. It says how a scan is prepared
};

/// Opens one run, of this release or any earlier one. For a cross-validation, name one of its folds.
TrainedNetwork load_trained_network(const std::filesystem::path& run);

}  // namespace voxgrad
