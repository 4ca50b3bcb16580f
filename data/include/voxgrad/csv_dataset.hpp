// A dataset from a table with one row for each sample:
//
//   image,diagnosis,patient                const vg::CsvDataset scans("scans.csv", {.labels = {"diagnosis"}});
//   scans/a.nii.gz,healthy,17
#pragma once
#include <filesystem>
#include <memory>
#include <string>
#include <vector>
#include <voxgrad/dataset.hpp>

namespace voxgrad {

namespace data {
class CsvTable;
}

/// What the cells of the target's column hold.
enum class TargetKind {
  Class,   ///< a name, or a whole number from 0. The target is an Int32 with no axes
  Number,  ///< the target is a Float32 with no axes or, from several columns, a vector
  Mask,    ///< the path of a mask
  Volume,  ///< the path of a scan on the image's grid. The target is Float32, (C, D, H, W)
};

struct CsvOptions {
  std::vector<std::string> images = {"image"};  ///< the column of the scans' paths, or one for each channel
  std::vector<std::string> labels = {};         ///< the column of the target, if there is one
  TargetKind kind = TargetKind::Class;
  /// The names of class 0, 1, 2, ... By default they are those in the file, in alphabetical order.
  std::vector<std::string> class_names = {};
  VolumeIO io = {};
};

/// Reads the scans that a CSV file lists, as `ImageDataset` does. A relative path starts at the folder of that file.
/// An error in the table names its line and its column.
class CsvDataset : public Dataset {
 public:
  explicit CsvDataset(const std::filesystem::path& file, const CsvOptions& options = {});

  /// The text of any column, with one cell for each sample.
  std::vector<std::string> column(const std::string& name) const;
  /// The classes or numbers of all the samples, (N) or (N, columns). It is undefined for other kinds of target.
  const Tensor& labels() const { return labels_; }
  /// Entry i names class i. It is empty for other kinds of target.
  const std::vector<std::string>& class_names() const { return class_names_; }

 private:
  std::shared_ptr<const data::CsvTable> table_;
  Tensor labels_;
  std::vector<std::string> class_names_;
};

}  // namespace voxgrad
