#include "datasets/file_source.hpp"

#include "fail.hpp"
#include "fingerprint.hpp"
#include "folders/dataset_folder.hpp"
#include "folders/scan_reading.hpp"
#include "log.hpp"
#include "text/text.hpp"

namespace voxgrad::data {
namespace {

Sample read_case(const CaseFiles& files, const VolumeIO& io, const SegmentLabels& segments, LabelFiles kind) {
  const ScanFile first(files.images[0], io);
  Sample sample = {.image = read_channels(first, {files.images.begin() + 1, files.images.end()}, io),
                   .geometry = first.header.geometry,
                   .name = files.name};
  for (const std::string& warning : replace_non_finite(sample.image, files.images)) log_warning(warning);
  if (files.labels.empty()) return sample;
  if (kind == LabelFiles::Masks) {
    sample.labels = MaskFile(files.labels, io).read_labels_over(first, segments);
  } else {
    sample.labels = ScanFile(files.labels, io).read_over(first, DType::Float32);
    for (const std::string& warning : replace_non_finite(sample.labels, {files.labels})) log_warning(warning);
  }
  return sample;
}

/// Only for the library's own NIfTI reader, of which it is known what it reads.
std::string identity_of_nifti(const CaseFiles& files, LabelFiles kind) {
  std::string identity = fmt::format("{} {} {}", files.name, files.images.size(), static_cast<int>(kind));
  for (const Path& file : files_behind(files)) identity += ' ' + Fingerprint().add_file(file).text();
  return identity;
}

}  // namespace

std::vector<Path> files_behind(const CaseFiles& files) {
  std::vector<Path> named = files.images;
  if (!files.labels.empty()) named.push_back(files.labels);
  std::vector<Path> all = named;
  for (const Path& file : named) {
    if (std::error_code unreadable; std::filesystem::is_directory(file, unreadable)) {
      for (const Path& slice : std::filesystem::directory_iterator(file, unreadable)) all.push_back(slice);
    } else if (!lower_case(scan_extension(file)).starts_with(".nii")) {
      for (const char* other : {".hdr", ".HDR", ".img", ".IMG", ".raw", ".zraw", ".json"}) {
        for (const char* zipped : {"", ".gz", ".GZ"})
          all.push_back(file.parent_path() / (scan_stem(file) + other + zipped));
      }
    }
  }
  return all;
}

detail::SampleSource from_files(std::vector<CaseFiles> given, VolumeIO io, const Labelling& known, LabelFiles kind) {
  const SegmentLabels segments = kind == LabelFiles::Masks ? label_segments(given, io, known) : SegmentLabels();
  for (CaseFiles& files : given) {
    if (files.images.empty()) fail("ImageDataset: the case \"{}\" has no image file", files.name);
    if (files.name.empty()) files.name = case_name(files.images[0]);
  }
  const auto cases = std::make_shared<const std::vector<CaseFiles>>(std::move(given));
  detail::SampleSource source = {.size = std::ssize(*cases),
                                 .files = [cases](std::int64_t index) { return (*cases)[index]; }};
  if (!io.read && !io.read_header && !io.read_segments) {
    source.identity = [cases, kind](std::int64_t index) { return identity_of_nifti((*cases)[index], kind); };
  }
  source.get = [cases, io = std::move(io), segments, kind](std::int64_t index, const Transform& transform,
                                                           Generator& generator) {
    return transform(read_case((*cases)[index], io, segments, kind), generator);
  };
  return source;
}

}  // namespace voxgrad::data
