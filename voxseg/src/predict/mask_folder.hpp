// A folder that masks are written into. One rule keeps them from destroying anything: a file is replaced only if it is
// an unchanged mask of the same scan. To know that, the folder keeps a record of each mask, in .voxseg/NAME.json.
#pragma once
#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>
#include <voxgrad/segmenter.hpp>

#include "folders/labelling.hpp"
#include "folders/scan_files.hpp"
#include "from_data.hpp"

namespace voxgrad {
class FileLock;
}

namespace voxgrad::segment {

/// What a mask is made from, as fingerprints.
struct MaskOrigin {
  std::string scan = {};    ///< of its voxels
  std::string recipe = {};  ///< of all else that decides the mask: the models, their options and the scan's geometry
};

struct MaskRecord {
  MaskOrigin origin = {};
  std::string written = {};  ///< the fingerprint of the mask's own bytes
  Labelling labels = {};
  std::vector<PredictedStructure> structures = {};
  double doubt = 0;
};

/// Nothing if voxseg has not written this file.
std::optional<MaskRecord> read_mask_record(const Path& mask);

/// Whether voxseg has written this file, or it is a segmentation of 3D Slicer.
bool is_mask(const Path& file, const VolumeIO& io);

/// Throws if masks do not belong in the folder: because it holds the scans, or a dataset's own scans or masks.
void check_may_hold_masks(const Path& folder, const std::vector<Path>& scans);

class MaskFolder {
 public:
  /// Makes the folder. With `overwrite`, any file may be replaced, except one that this object has handed out.
  MaskFolder(Path folder, bool overwrite);

  /// The path for the mask of `scan`. Throws if another scan has been given the same.
  Path claim(const std::string& name, const Path& scan);

  /// False if the file has been made from the same origin. Throws if it would have to be replaced, and may not be.
  bool needs_writing(const Path& file, const MaskOrigin& origin) const;
  /// Calls `write` if that is still so, and records the file.
  void save(const Path& file, MaskRecord record, const std::function<void()>& write) const;

  /// Keeps other processes from changing the folder.
  FileLock lock() const;
  const Path& path() const { return folder_; }

 private:
  Path folder_;
  bool overwrite_;
  std::set<Path> claimed_;
};

}  // namespace voxgrad::segment
