// DICOM files, put together byte by byte as part 5 of the standard says (explicit VR, little-endian).
#pragma once
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "io/bytes.hpp"

/// Data elements by tag, each with its value representation and its value. One with no representation is left out.
using Element = std::pair<std::string, std::string>;
using Elements = std::map<std::uint32_t, Element>;

constexpr std::uint32_t pixel_data = 0x7fe00010;
constexpr std::uint32_t transfer_syntax = 0x00020010;

inline std::string encode(const Elements& elements) {
  std::string encoded;
  for (auto [tag, element] : elements) {
    auto& [type, value] = element;
    if (type.empty()) continue;
    if (value.size() % 2 == 1) value += type == "UI" ? '\0' : ' ';
    encoded += bytes({tag >> 16 | tag << 16}) + type;
    // The only value of type OB here is a list of fragments, which has no length.
    const std::uint32_t length = type == "OB" ? 0xffffffff : value.size();
    encoded += type[0] == 'O' || type == "SQ" ? std::string(2, '\0') + bytes({length})
                                              : bytes({static_cast<std::uint16_t>(length)});
    encoded += value;
  }
  return encoded;
}

inline std::string item(const std::string& value) {
  return bytes<std::uint32_t>({0xe000fffe, static_cast<std::uint32_t>(value.size())}) + value;
}

inline Element sequence(const std::vector<Elements>& items) {
  std::string encoded;
  for (const Elements& one : items) encoded += item(encode(one));
  return {"SQ", encoded};
}

/// Compressed pixels: an empty table of offsets, and one fragment.
inline Element fragment(std::string stream) {
  stream.resize((stream.size() + 1) / 2 * 2);
  return {"OB", item("") + item(stream) + bytes<std::uint32_t>({0xe0ddfffe, 0})};
}

inline Element us(std::uint16_t value) { return {"US", bytes({value})}; }

/// An axial CT slice of 2 rows and 3 columns, whose stored values are `first`, first + 1, ...
inline std::string dicom_slice(int number, const std::string& position, std::int16_t first, Elements changes = {}) {
  std::string pixels;
  for (int i = 0; i < 6; ++i) pixels += bytes({static_cast<std::int16_t>(first + i)});
  changes.insert({{transfer_syntax, {"UI", "1.2.840.10008.1.2.1"}},
                  {0x00080016, {"UI", "1.2.840.10008.5.1.4.1.1.2"}},
                  {0x00080018, {"UI", "2.25." + std::to_string(number)}},
                  {0x0020000e, {"UI", "2.25.100"}},
                  {0x00200013, {"IS", std::to_string(number)}},
                  {0x00200032, {"DS", position}},
                  {0x00200037, {"DS", R"(1\0\0\0\1\0)"}},
                  {0x00280002, us(1)},
                  {0x00280004, {"CS", "MONOCHROME2"}},
                  {0x00280010, us(2)},
                  {0x00280011, us(3)},
                  {0x00280030, {"DS", R"(0.5\0.25)"}},
                  {0x00280100, us(16)},
                  {0x00280101, us(16)},
                  {0x00280102, us(15)},
                  {0x00280103, us(1)},
                  {pixel_data, {"OW", pixels}}});
  const std::string meta = encode({{0x00020002, changes[0x00080016]},
                                   {0x00020003, changes[0x00080018]},
                                   {transfer_syntax, changes.extract(transfer_syntax).mapped()}});
  const std::string length = encode({{0x00020000, {"UL", bytes({static_cast<std::uint32_t>(meta.size())})}}});
  return std::string(128, '\0') + "DICM" + length + meta + encode(changes);
}
