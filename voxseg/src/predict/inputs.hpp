// Which files make up each scan that is to be predicted.
#pragma once
#include <cstdint>
#include <map>
#include <string>
#include <vector>
#include <voxgrad/volume_io.hpp>

#include "folders/dataset_folder.hpp"
#include "from_data.hpp"

namespace voxgrad::segment {

/// The files of one scan, and the stem of its mask's name.
struct Input {
  std::vector<Path> files;
  std::string stem;
};

/// Groups the files of a folder into the scans that a model of so many channels takes.
class InputFinder {
 public:
  /// `place` is a folder of scans, or one of its files.
  InputFinder(const Path& place, std::int64_t channels, VolumeIO io);

  /// The scan that `file` is a part of. Throws if a channel is missing.
  Input find(const Path& file) const;

 private:
  std::int64_t channels_;
  VolumeIO io_;
  std::map<Path, std::vector<Path>> listed_;  // the cases of several files that a dataset.json lists, by each file
};

/// That of the scan's own file, or NIfTI's for DICOM.
std::string mask_extension(const Path& scan);

}  // namespace voxgrad::segment
