// Reading dataset.json, as the Medical Segmentation Decathlon and nnU-Net write it, and as people edit it. Every part
// of it is optional. A key may have any letter case, and one that is not understood gets a warning.
#pragma once
#include <string>
#include <vector>
#include <voxgrad/sample.hpp>

#include "folders/labelling.hpp"
#include "folders/scan_files.hpp"

namespace voxgrad::data {

struct DatasetJson {
  std::vector<std::string> channel_names = {};
  Labelling labels = {};
  /// The cases that the file lists, with their paths as it gives them. The files may not exist.
  std::vector<CaseFiles> cases = {};
  std::vector<std::string> warnings = {};
};

DatasetJson read_dataset_json(const Path& file);

}  // namespace voxgrad::data
