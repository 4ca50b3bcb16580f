// The attributes of a DICOM file. DCMTK parses it, since it refuses a file that is cut short, where GDCM fills in
// zeros.
#pragma once
// clang-format off
#include <dcmtk/config/osconfig.h>
// clang-format on
#include <dcmtk/dcmdata/dcdatset.h>
#include <dcmtk/dcmdata/dcdeftag.h>
#include <dcmtk/dcmdata/dcfilefo.h>

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

namespace voxgrad::itk_bridge {

/// Loads DCMTK's dictionary. Call it before a child process starts, or each child will load it again.
void prepare_dcmtk();
/// Sets DCMTK's global options. Call it in the child, so that a program's own use of DCMTK is not changed.
void configure_dcmtk();

/// Parses the whole file, but leaves large values, such as the pixels, on the disk until they are asked for.
std::unique_ptr<DcmFileFormat> open_dicom(const std::filesystem::path& file);

/// The attributes of a file, or of one of its frames.
class Attributes {
 public:
  explicit Attributes(DcmItem& of_file) : sets_{&of_file} {}

  /// Adds what a functional group of a multi-frame file says. It takes the place of what was there.
  void add_group(DcmItem& group);

  /// Null if it is missing or empty.
  DcmElement* find(const DcmTagKey& tag) const;
  /// Several values have backslashes between them. It is "" if the attribute is missing.
  std::string text(const DcmTagKey& tag) const;
  std::vector<double> numbers(const DcmTagKey& tag) const;
  /// The first of those numbers, unless it is missing or 0.
  double number(const DcmTagKey& tag, double otherwise) const;
  std::int64_t count(const DcmTagKey& tag, std::int64_t otherwise) const;
  /// The items of a sequence.
  std::vector<DcmItem*> items(const DcmTagKey& tag) const;

 private:
  std::vector<DcmItem*> sets_;  // the first that has an attribute decides
};

}  // namespace voxgrad::itk_bridge
