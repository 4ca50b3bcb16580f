// A file is a row of records: a length (8 bytes), its checksum (4), that many bytes, and their checksum (4). The bytes
// are an Event in the encoding of Protocol Buffers. These are the fields that scalars need, with their numbers:
//
//   Event       1 wall_time,  2 step,  3 file_version,  5 summary,  7 session_log
//   Summary     1 value, which has  1 tag,  2 simple_value
//   SessionLog  1 status, where 1 is START
#include "monitoring/event_file.hpp"

#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <chrono>
#include <cstring>
#include <fstream>

#include "fail.hpp"

namespace voxgrad::data {
namespace {

std::string little_endian(std::uint64_t number, int bytes) {
  std::string out;
  for (int i = 0; i < bytes; ++i) out += static_cast<char>(number >> (8 * i));
  return out;
}

// Seven bits to a byte, the lowest first. The eighth says that more follow.
std::string varint(std::uint64_t number) {
  std::string out;
  for (; number >= 0x80; number >>= 7) out += static_cast<char>(number | 0x80);
  return out + static_cast<char>(number);
}

// A field starts with its number, and three bits for its kind.
std::string field(int number, std::int64_t value) { return varint(number << 3) + varint(value); }
std::string field(int number, double value) {
  return varint(number << 3 | 1) + little_endian(std::bit_cast<std::uint64_t>(value), 8);
}
std::string field(int number, const std::string& bytes) {
  return varint(number << 3 | 2) + varint(bytes.size()) + bytes;
}
std::string field(int number, float value) {
  return varint(number << 3 | 5) + little_endian(std::bit_cast<std::uint32_t>(value), 4);
}

// The bytes, and then their CRC-32C, which the format rotates and offsets.
std::string with_checksum(const std::string& bytes) {
  std::uint32_t crc = ~0U;
  for (const unsigned char byte : bytes) {
    crc ^= byte;
    for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ ((crc & 1) * 0x82f63b78U);
  }
  return bytes + little_endian(std::rotr(~crc, 15) + 0xa282ead8U, 4);
}

std::chrono::nanoseconds wall_time() { return std::chrono::system_clock::now().time_since_epoch(); }

std::string event(std::int64_t step, const std::string& content) {
  const std::string bytes = field(1, std::chrono::duration<double>(wall_time()).count()) + field(2, step) + content;
  return with_checksum(little_endian(bytes.size(), 8)) + with_checksum(bytes);
}

}  // namespace

bool has_event_files(const std::filesystem::path& folder) {
  std::error_code ignored;  // a folder that cannot be listed has none
  const std::filesystem::directory_iterator files(folder, ignored);
  return std::any_of(begin(files), end(files), [](const std::filesystem::directory_entry& file) {
    return file.path().filename().string().find("tfevents") != std::string::npos;
  });
}

std::filesystem::path new_event_file(const std::filesystem::path& folder) {
  const std::int64_t now = wall_time().count();
  std::filesystem::path file =
      folder / fmt::format("events.out.tfevents.{:010}.{:09}.{}", now / std::nano::den, now % std::nano::den, getpid());
  append_events(file, event(0, field(3, "brain.Event:2")));
  return file;
}

void append_events(const std::filesystem::path& file, const std::string& events) {
  std::ofstream out(file, std::ios::binary | std::ios::app);
  out << events;
  out.close();
  if (!out) fail("ScalarLog: cannot write {}: {}", file.string(), std::strerror(errno));
}

std::string scalar_event(const std::string& name, double value, std::int64_t step) {
  return event(step, field(5, field(1, field(1, name) + field(2, static_cast<float>(value)))));
}

std::string restart_event(std::int64_t step) { return event(step, field(7, field(1, std::int64_t{1}))); }

}  // namespace voxgrad::data
