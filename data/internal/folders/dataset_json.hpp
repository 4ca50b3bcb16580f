// Reading dataset.json, as the Medical Segmentation Decathlon and nnU-Net write it, and as people edit it. Every part
// of it is optional. A key may have any letter case, and one that is not understood gets a warning.
#pragma once
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>
#include <voxgrad/sample.hpp>

#include "folders/scan_files.hpp"

namespace voxgrad::data {

struct DatasetJson {
  std::vector<std::string> channel_names = {};
  std::map<std::int32_t, std::string> label_names = {};
  std::optional<std::int32_t> background_label = {};  ///< the label that is named "background"
  std::optional<std::int32_t> ignore_label = {};      ///< the label that is named "ignore"
  /// The cases that the file lists, with their paths as it gives them. The files may not exist.
  std::vector<CaseFiles> cases = {};
  std::vector<std::string> warnings = {};
};

DatasetJson read_dataset_json(const Path& file);

}  // namespace voxgrad::data
