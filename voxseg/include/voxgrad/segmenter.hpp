// Masks from a trained run:
//
//   const vg::Segmenter segmenter("run");
//   const vg::Volume mask = segmenter.predict("scan.nii.gz");
//   vg::write_nifti("mask.nii.gz", mask.data, mask.geometry);
#pragma once
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>
#include <voxgrad/task_progress.hpp>
#include <voxgrad/volume.hpp>
#include <voxgrad/volume_io.hpp>

namespace voxgrad {

namespace segment {
class Ensemble;
}

/// One class of a predicted mask, other than the background.
struct PredictedStructure {
  std::int32_t label = 0;
  std::string name = {};
  double ml = 0;     ///< its volume, in millilitres
  double doubt = 0;  ///< from 0, if the model is sure of it, to 1. voxseg/docs/prediction.md has the formula
};

/// All that the model has to say of one scan.
struct Prediction {
  Volume mask = {};
  /// Float32 (classes, D, H, W) on the image's own grid, in the order of `class_labels()`. Each voxel's sum to 1.
  Volume probabilities = {};
  std::vector<PredictedStructure> structures = {};
  double doubt = 0;  ///< the mean over the structures
};

/// What became of one scan of a folder.
struct PredictedFile {
  std::filesystem::path image = {};          ///< its first file
  std::filesystem::path mask = {};           ///< empty if it failed
  std::string problem = {};                  ///< why it failed
  std::filesystem::path probabilities = {};  ///< empty unless they were asked for
  std::vector<PredictedStructure> structures = {};
  double doubt = 0;      ///< the mean over the structures
  bool skipped = false;  ///< the folder had this scan's mask from this model already, perhaps corrected by hand
};

/// What `predict_files` writes beside the masks, and what it may replace.
struct PredictFilesOptions {
  bool probabilities = false;  ///< probabilities/NAME.nii.gz for each scan, with a channel for each class
  bool doubt_table = false;    ///< doubt.csv, which ranks the folder's masks by doubt and gives their volumes
  bool overwrite = false;      ///< predict every scan, and replace whatever file has the name of its mask
};

struct SegmenterOptions {
  TaskProgress on_task_progress = {};  ///< called as a scan proceeds, by the thread that predicts it
  VolumeIO io = {};                    ///< NIfTI by default; `itk_io()` adds other formats
  bool mirror = false;  ///< average over the scan's eight mirror images; for a model that was trained with `mirror`
};

/// A model that `voxseg train` or `train_segmenter` made. Copies share it, and threads may use it at once.
///
/// A mask is (1, D, H, W) on the image's own grid, with the image's geometry. It holds the dataset's label values, as
/// UInt8 if they all fit, or else as Int16 or Int32.
class Segmenter {
 public:
  /// Opens a run folder of this release or any earlier one, or the folds of a cross-validation as an ensemble.
  explicit Segmenter(const std::filesystem::path& run, SegmenterOptions options = {});
  /// Averages the probabilities of several runs. They need the same channels and labels, but not the same plan.
  static Segmenter ensemble(const std::vector<std::filesystem::path>& runs, SegmenterOptions options = {});

  /// A scan's file. Where each channel has a file of its own, name the one that ends in _0000.
  Volume predict(const std::filesystem::path& image) const;
  /// An image in memory, (C, D, H, W) or (D, H, W), of any dtype and strides. The geometry gives spacing and axes.
  Volume predict(const Tensor& image, const VolumeGeometry& geometry) const;

  /// The same mask, with the probabilities that it was drawn from, its volumes and the model's doubt.
  Prediction predict_with_probabilities(const std::filesystem::path& image) const;
  Prediction predict_with_probabilities(const Tensor& image, const VolumeGeometry& geometry) const;

  /// Writes a mask into `folder` for one file, or for each scan of a folder, under the scan's own file name less a
  /// final _0000. A scan that fails does not stop the others. `on_file` hears of each as soon as it is done. A
  /// folder that holds the scans, or a dataset's own masks, is refused. A file is replaced only if it is an unchanged
  /// mask of the same scan, and a scan that this model has done is skipped.
  std::vector<PredictedFile> predict_files(const std::filesystem::path& images, const std::filesystem::path& folder,
                                           const std::function<void(const PredictedFile&)>& on_file = {},
                                           const PredictFilesOptions& options = {}) const;
  /// The same for several files or folders.
  std::vector<PredictedFile> predict_files(const std::vector<std::filesystem::path>& images,
                                           const std::filesystem::path& folder,
                                           const std::function<void(const PredictedFile&)>& on_file = {},
                                           const PredictFilesOptions& options = {}) const;

  /// The name of each channel that an image must have, in order.
  std::vector<std::string> channel_names() const;
  /// The name of each label value that a mask may hold.
  std::map<std::int32_t, std::string> label_names() const;
  /// The label value that each channel of the probabilities stands for. The background's comes first.
  std::vector<std::int32_t> class_labels() const;

 private:
  Segmenter(SegmenterOptions options, const std::vector<std::filesystem::path>& runs);

  std::shared_ptr<segment::Ensemble> ensemble_;
  SegmenterOptions options_;
};

}  // namespace voxgrad
