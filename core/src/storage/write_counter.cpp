#include "storage/write_counter.hpp"

#include <string_view>
#include <vector>
#include <voxgrad/parallel.hpp>

namespace voxgrad {

std::size_t checksum(std::span<const std::byte> bytes) {
  constexpr std::size_t part_size = 1 << 17;
  const std::hash<std::string_view> hash;
  const std::string_view all(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  std::vector<std::size_t> parts(all.size() / part_size + 1);
  parallel_for(std::ssize(parts), [&](std::int64_t i) { parts[i] = hash(all.substr(i * part_size, part_size)); });
  return hash({reinterpret_cast<const char*>(parts.data()), parts.size() * sizeof(std::size_t)});
}

void WriteCounter::note_writable_pointer() {
  if (!follows_pointers_) return;
  const std::lock_guard lock(mutex_);
  if (!last_checksum_) last_checksum_ = checksum(bytes_);
}

std::int64_t WriteCounter::count() {
  const std::lock_guard lock(mutex_);
  if (last_checksum_) {
    const std::size_t now = checksum(bytes_);
    if (now != *last_checksum_) ++count_;
    last_checksum_ = now;
  }
  return count_;
}

}  // namespace voxgrad
