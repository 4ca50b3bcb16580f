#pragma once
#include <voxgrad/segmenter.hpp>

#include "predict/ensemble.hpp"
#include "predict/inputs.hpp"

namespace voxgrad::segment {

/// All that `Segmenter::predict_files` does. Each of `places` is a scan, or a folder of scans.
std::vector<PredictedFile> predict_files(const Ensemble& ensemble, const SegmenterOptions& segmenter,
                                         const std::vector<Path>& places, const Path& folder,
                                         const std::function<void(const PredictedFile&)>& on_file,
                                         const PredictFilesOptions& options);

}  // namespace voxgrad::segment
