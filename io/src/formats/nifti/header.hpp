// The header of a NIfTI file. Its two versions hold the same fields, at other places and in other types.
#pragma once
#include <array>
#include <cstdint>
#include <string>
#include <string_view>

namespace voxgrad::nifti {

constexpr int header_size(int version) { return version == 1 ? 348 : 540; }

/// The last of the codes that a qform or an sform can have.
constexpr int last_form_code = 5;

/// `xyzt_units` is the sum of a code for lengths, which LengthUnit follows, and a code for times.
constexpr int length_unit_bits = 0x07;
constexpr int time_unit_bits = 0x38;
constexpr int seconds = 8;
constexpr int milliseconds = 16;
constexpr int microseconds = 24;

/// The fields that voxgrad uses, under the standard's names.
struct Header {
  int version = 1;
  std::array<char, 4> magic = {};        ///< "n+1" or "n+2"; in a pair of files, "ni1" or "ni2"
  std::array<std::int64_t, 8> dim = {};  ///< the number of axes, then the sizes along x, y, z, time and components
  std::array<double, 8> pixdim = {};     ///< the qform's handedness, then the steps along those axes
  int intent_code = 0;
  int datatype = 0;
  int bitpix = 0;
  double vox_offset = 0;  ///< where the voxels start in their file
  double scl_slope = 0;
  double scl_inter = 0;
  int xyzt_units = 0;
  int qform_code = 0;
  int sform_code = 0;
  std::array<double, 3> quatern = {};
  std::array<double, 3> qoffset = {};
  std::array<double, 12> srow = {};  ///< the sform's three rows
};

/// `bytes` is a whole header of that version.
Header decode(std::string_view bytes, int version, bool big_endian);

/// Little-endian, with zeros in all the other fields.
std::string encode(const Header& header);

}  // namespace voxgrad::nifti
