// A prepared sample as a file that is mapped into memory for the time it takes to cut one patch. The system keeps in
// memory as many of these as fit, so a dataset of any size trains the same way. The file is a cache, and not a format
// that is promised. It holds, as this machine stores numbers:
//
//   a header, with the sizes and the geometry
//   int64  for each label, its value and its number of voxels; then the anchors of all the labels
//   float  the image, (C, D, H, W)
//   the labels, as int32 or float
//   char   the name
//   uint64 a checksum of all that
#pragma once
#include <cstdint>
#include <filesystem>
#include <voxgrad/transform.hpp>

#include "atomic_file.hpp"
#include "voxels/label_index.hpp"

namespace voxgrad::data {

/// Writes a sample that a transform has returned. `key` stands for what it was made from.
void write_sample_file(const std::filesystem::path& file, const Sample& sample, std::uint64_t key, Flush flush);

class SampleFile {
 public:
  /// The checksum finds any damage, but takes reading the whole file.
  enum class Check { Size, Checksum };

  explicit SampleFile(const std::filesystem::path& file, Check check = Check::Size);
  ~SampleFile();
  SampleFile(const SampleFile&) = delete;
  SampleFile& operator=(const SampleFile&) = delete;

  /// Whether the file is whole, and was written with this key.
  bool has_key(std::uint64_t key) const { return sample_.image.defined() && key == key_; }
  /// The image's, (C, D, H, W).
  const Shape& shape() const { return sample_.image.shape(); }
  const LabelIndex& label_index() const { return index_; }
  /// The sample after `transform`.
  Sample get(const Transform& transform, Generator& generator) const;

 private:
  bool has_right_checksum() const;
  void parse();

  std::filesystem::path file_;
  void* mapping_ = nullptr;
  std::size_t bytes_ = 0;
  std::uint64_t key_ = 0;
  Sample sample_;  // its tensors borrow the mapping
  LabelIndex index_;
};

}  // namespace voxgrad::data
