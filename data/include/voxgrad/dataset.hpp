// A dataset is a numbered list of samples. Datasets are cheap handles, and each can be made from another:
//
//   const vg::DecathlonDataset scans("liver");
//   const vg::CacheDataset prepared(scans, {vg::Orientation("SAR"), vg::Spacing(1.5), vg::NormalizeIntensity()});
//   const auto [training, validation] = vg::split_dataset(prepared);
#pragma once
#include <concepts>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <initializer_list>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>
#include <voxgrad/transform.hpp>
#include <voxgrad/volume_io.hpp>

namespace voxgrad {

namespace detail {
struct SampleSource;
struct DatasetParts;
}  // namespace detail

/// Threads may share a dataset. An error from a sample names its file.
class Dataset {
 public:
  /// `make(index)` gives each sample. A loader calls it from its workers, with `default_generator()` seeded for that
  /// sample, so it may draw random numbers.
  Dataset(std::int64_t size, std::function<Sample(std::int64_t index)> make);
  /// Transforms each sample whenever it is asked for.
  Dataset(const Dataset& dataset, const Transform& transform);

  std::int64_t size() const;
  /// A copy of one sample.
  Sample operator[](std::int64_t index) const { return get(index, {}); }
  /// One sample after `transform`. From a cache, only the voxels that the transform needs are read.
  Sample get(std::int64_t index, const Transform& transform, Generator& generator = default_generator()) const;
  /// The name and the files of a sample, without reading it. A sample that a function makes has its index as its name.
  CaseFiles files(std::int64_t index) const;
  /// The index that a sample had before any `Subset` or split.
  std::int64_t original_index(std::int64_t index) const;

  /// For `for (const vg::Sample& sample : dataset)`.
  struct Iterator {
    const Dataset* dataset;
    std::int64_t index;

    Sample operator*() const { return (*dataset)[index]; }
    void operator++() { ++index; }
    bool operator==(const Iterator&) const = default;
  };
  Iterator begin() const { return {this, 0}; }
  Iterator end() const { return {this, size()}; }

 protected:
  explicit Dataset(detail::SampleSource source, Transform transform = {});
  void set_source(detail::SampleSource source);

 private:
  friend struct detail::DatasetParts;
  // The two are kept apart, so that a cache can tell which of the steps are random.
  std::shared_ptr<const detail::SampleSource> source_;
  Transform transform_;
};

/// Samples in memory. `images` is (N, C, D, H, W) or (N, D, H, W), of any dtype, and `labels` has a target for each.
/// The tensors are shared, and not copied.
struct TensorDataset : Dataset {
  explicit TensorDataset(const Tensor& images, const Tensor& labels = {});
};

/// Reads its samples from a list of files. A mask must lie on the grid of its scan, but may store its axes in another
/// order. NaN and infinite voxels become the lowest value of their channel, with a warning.
/// Masks that 3D Slicer saved may be cropped or in layers, and a segment's name gives it one label in all of them.
struct ImageDataset : Dataset {
  explicit ImageDataset(std::vector<CaseFiles> cases, VolumeIO io = {});
  explicit ImageDataset(std::initializer_list<CaseFiles> cases, VolumeIO io = {})
      : ImageDataset(std::vector<CaseFiles>(cases), std::move(io)) {}
};

/// For an `ImageDataset` without targets: each scan in a folder as a case, in the order of their names.
std::vector<CaseFiles> find_scans(const std::filesystem::path& folder);

/// The cases of a folder with `imagesTr` and `labelsTr`, in the layout of the Medical Segmentation Decathlon or of
/// nnU-Net, with or without a dataset.json. It reads them as `ImageDataset` does, in the order of their file names.
class DecathlonDataset : public Dataset {
 public:
  /// Throws one error that lists every file that is missing or has no partner.
  explicit DecathlonDataset(const std::filesystem::path& folder, VolumeIO io = {});

  /// What dataset.json says. They are empty if it does not, but that the segments of Slicer's masks name their labels.
  const std::vector<std::string>& channel_names() const { return channel_names_; }
  const std::map<std::int32_t, std::string>& label_names() const { return label_names_; }
  std::optional<std::int32_t> ignore_label() const { return ignore_label_; }

 private:
  std::vector<std::string> channel_names_;
  std::map<std::int32_t, std::string> label_names_;
  std::optional<std::int32_t> ignore_label_;
};

/// Reads and transforms every sample at once, on all threads, and keeps the results in memory. From the first random
/// step on, the transform is not cached, and runs whenever a sample is asked for. That holds for the dataset's own
/// transforms too.
struct CacheDataset : Dataset {
  explicit CacheDataset(const Dataset& dataset, const Transform& transform = {});
};

/// The same, but each result is kept as a file in `cache_dir` when it is first asked for, so the memory in use does not
/// grow with the dataset. A later program finds the files there. It makes a file anew if that is damaged, or if its
/// sample or its transform has changed.
struct PersistentDataset : Dataset {
  PersistentDataset(const Dataset& dataset, const Transform& transform, const std::filesystem::path& cache_dir);
};

/// The samples at these indices, in this order.
struct Subset : Dataset {
  Subset(const Dataset& dataset, std::vector<std::int64_t> indices);
};

/// A class or a group for each sample of a dataset, given by name or by number.
struct Categories {
  Categories() = default;
  Categories(const std::vector<std::string>& names);
  /// (N) or (N, 1).
  Categories(const Tensor& values);
  template <std::integral Number>
  Categories(const std::vector<Number>& values) : numbers(values.begin(), values.end()) {}

  std::vector<std::int64_t> numbers = {};
};

struct SplitOptions {
  /// The share to hold out, evenly spread: by default the first case and every fifth after it.
  double validation = 0.2;
  std::int64_t fold = 0;            ///< which share, or which split of the file. No two folds of one share overlap
  std::filesystem::path file = {};  ///< a JSON file that names the cases instead, as `voxseg train --split` takes it
  Categories stratify = {};         ///< each sample's class. That share of every class is held out
  Categories groups =
      {};  ///< each sample's patient, say. A group is held out whole, and the share is one of the groups
};

struct DatasetSplit {
  Dataset training;
  Dataset validation;
};

DatasetSplit split_dataset(const Dataset& dataset, const SplitOptions& options = {});

/// One more than the largest label or class of any sample: the number of outputs that a network needs. It reads every
/// sample.
std::int64_t count_classes(const Dataset& dataset);

}  // namespace voxgrad
