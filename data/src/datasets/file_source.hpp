#pragma once
#include <vector>

#include "datasets/sample_source.hpp"
#include "folders/labelling.hpp"

namespace voxgrad::data {

enum class LabelFiles { Masks, Volumes };

/// Reads each sample from the files of its case. `known` gives labels to the segments of Slicer's masks.
detail::SampleSource from_files(std::vector<CaseFiles> given, VolumeIO io, const Labelling& known = {},
                                LabelFiles kind = LabelFiles::Masks);

/// The files of a case, with those that may hold their voxels or their geometry. Some may not exist.
std::vector<std::filesystem::path> files_behind(const CaseFiles& files);

}  // namespace voxgrad::data
