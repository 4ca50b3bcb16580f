// Which files make up each scan that is to be predicted, and where its mask may go.
#pragma once
#include <cstdint>
#include <map>
#include <set>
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
std::string mask_extension(const Input& input);

/// Keeps predicted masks from replacing scans, or masks that someone has drawn.
class MaskFolder {
 public:
  /// Makes the folder. Throws instead if it holds the scans themselves, or any dataset's scans or masks.
  MaskFolder(Path folder, const Path& images, const std::vector<Path>& scans);

  /// The path for this scan's mask. Throws if it is taken by another scan, or is a link into such a folder.
  Path claim(const Input& input, const std::string& extension);

 private:
  void protect_datasets_around(const Path& path);
  void protect(const Path& file, const std::string& reason);
  void check(const Path& folder, const Path& name) const;

  Path folder_;
  std::map<Path, std::string> protected_;  // folders, without links, and why no mask may be written there
  std::set<Path> claimed_;
};

}  // namespace voxgrad::segment
