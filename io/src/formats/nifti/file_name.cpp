#include "formats/nifti/file_name.hpp"

#include <system_error>

namespace voxgrad {
namespace {

std::string lower_case(std::string text) {
  for (char& letter : text) {
    if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
  }
  return text;
}

}  // namespace

NiftiName::NiftiName(const std::filesystem::path& path) {
  std::filesystem::path rest = path;
  if (lower_case(rest.extension()) == ".gz") {
    gzip = rest.extension();
    rest.replace_extension();
  }
  extension = lower_case(rest.extension());
  upper_case = extension != rest.extension();
  stem = rest.replace_extension();
}

std::filesystem::path NiftiName::partner() const {
  const std::string other = extension == ".hdr" ? ".IMG" : ".HDR";
  return stem + (upper_case ? other : lower_case(other)) + gzip;
}

std::filesystem::path NiftiName::find_partner() const {
  NiftiName spelling = *this;
  for (const char* suffix : {gzip.c_str(), "", ".gz", ".GZ"}) {
    for (const bool upper : {upper_case, !upper_case}) {
      spelling.gzip = suffix;
      spelling.upper_case = upper;
      if (std::error_code ignored; std::filesystem::exists(spelling.partner(), ignored)) return spelling.partner();
    }
  }
  return partner();
}

}  // namespace voxgrad
