#include "formats/nifti/header.hpp"

#include <algorithm>
#include <bit>

#include "bytes/elements.hpp"

namespace voxgrad::nifti {
namespace {

/// A number of type `Stored`, this many bytes into the header.
template <class Stored>
struct At {
  std::size_t offset;
};

/// Calls visit(number, place) for each number of the header.
template <class AnyHeader, class Visit>
void for_each_number(AnyHeader& header, Visit visit) {
  using std::int16_t, std::int32_t, std::int64_t, std::uint8_t;
  const auto number = [&](auto& value, auto in_version_1, auto in_version_2) {
    header.version == 1 ? visit(value, in_version_1) : visit(value, in_version_2);
  };
  const auto numbers = [&]<class A, class B>(auto& values, At<A> in_version_1, At<B> in_version_2) {
    for (std::size_t i = 0; i < values.size(); ++i) {
      number(values[i], At<A>{in_version_1.offset + i * sizeof(A)}, At<B>{in_version_2.offset + i * sizeof(B)});
    }
  };
  numbers(header.magic, At<char>{344}, At<char>{4});
  numbers(header.dim, At<int16_t>{40}, At<int64_t>{16});
  numbers(header.pixdim, At<float>{76}, At<double>{104});
  number(header.intent_code, At<int16_t>{68}, At<int32_t>{504});
  number(header.datatype, At<int16_t>{70}, At<int16_t>{12});
  number(header.bitpix, At<int16_t>{72}, At<int16_t>{14});
  number(header.vox_offset, At<float>{108}, At<int64_t>{168});
  number(header.scl_slope, At<float>{112}, At<double>{176});
  number(header.scl_inter, At<float>{116}, At<double>{184});
  number(header.xyzt_units, At<uint8_t>{123}, At<int32_t>{500});
  number(header.qform_code, At<int16_t>{252}, At<int32_t>{344});
  number(header.sform_code, At<int16_t>{254}, At<int32_t>{348});
  numbers(header.quatern, At<float>{256}, At<double>{352});
  numbers(header.qoffset, At<float>{268}, At<double>{376});
  numbers(header.srow, At<float>{280}, At<double>{400});
}

}  // namespace

Header decode(std::string_view bytes, int version, bool big_endian) {
  Header header = {.version = version};
  for_each_number(header, [&]<class Stored>(auto& number, At<Stored> place) {
    std::array<char, sizeof(Stored)> stored = {};
    bytes.copy(stored.data(), stored.size(), place.offset);
    if (big_endian) std::ranges::reverse(stored);
    number = std::bit_cast<Stored>(stored);
  });
  return header;
}

std::string encode(const Header& header) {
  std::string bytes(header_size(header.version), '\0');
  const auto put = [&]<class Stored>(auto number, At<Stored> place) {
    bytes.replace(place.offset, sizeof(Stored), bytes_of_value(static_cast<Stored>(number)));
  };
  put(bytes.size(), At<std::int32_t>{0});
  if (header.version == 2) bytes.replace(8, 4, "\r\n\x1a\n");  // shows whether a transfer has changed line ends
  for_each_number(header, put);
  return bytes;
}

}  // namespace voxgrad::nifti
