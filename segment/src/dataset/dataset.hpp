// Finding the cases of a dataset by their file names, in any of three layouts:
//
//   Decathlon   imagesTr/a.nii.gz                        labelsTr/a.nii.gz   dataset.json
//   nnU-Net     imagesTr/a_0000.nii.gz, a_0001.nii.gz    labelsTr/a.nii.gz   dataset.json
//   bare        either of them, with no dataset.json
#pragma once
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "dataset/scan_files.hpp"

namespace voxgrad::segment {

struct Case {
  std::string name;
  std::vector<Path> images;  ///< one file, or one for each channel
  Path labels;
};

struct Dataset {
  Path folder = {};
  std::vector<Case> cases = {};            ///< sorted by file name
  std::vector<std::string> problems = {};  ///< about files that made no case; each starts with a file's name

  // From dataset.json, if there is one.
  std::vector<std::string> channel_names = {};
  std::map<std::int32_t, std::string> label_names = {};
  std::optional<std::int32_t> ignore_label = {};
};

/// Opens no scan. Throws only if there is nothing to go on; other problems are collected, to be listed together.
Dataset find_cases(const Path& folder);

}  // namespace voxgrad::segment
