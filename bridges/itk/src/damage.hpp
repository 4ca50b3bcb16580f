// Checks for files that are cut short, which the libraries do not make. GDCM aborts the program on some, and fills
// others with zeros. ITK's MetaImage reader decompresses whatever is there, and reports no error.
#pragma once
#include <filesystem>

namespace voxgrad::itk_bridge {

/// Follows a DICOM file's elements to the end of its pixels. Returns false for a file that is no image, and throws if
/// the file ends too early.
bool has_whole_dicom_pixels(const std::filesystem::path& file);

/// Throws if a MetaImage's voxels are compressed, and their stream is cut short or fails its checksum.
void check_metaimage_stream(const std::filesystem::path& header);

}  // namespace voxgrad::itk_bridge
