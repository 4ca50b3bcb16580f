#include "fingerprint.hpp"

#include <zlib.h>

#include <array>
#include <fstream>

#include "bytes/elements.hpp"

namespace voxgrad {

Fingerprint& Fingerprint::add_text(std::string_view bytes) {
  if (bytes.empty()) return *this;  // for a null pointer, zlib would start anew
  const auto* const start = reinterpret_cast<const Bytef*>(bytes.data());
  crc_ = crc32_z(crc_, start, bytes.size());
  adler_ = adler32_z(adler_, start, bytes.size());
  return *this;
}

Fingerprint& Fingerprint::add_tensor(const Tensor& tensor) {
  for (const std::int64_t size : tensor.shape()) add_text(bytes_of_value(size));
  return add_text(bytes_of(tensor.detach().contiguous()));
}

Fingerprint& Fingerprint::add_file(const std::filesystem::path& file) {
  if (std::error_code unreadable; !std::filesystem::is_regular_file(file, unreadable)) return *this;
  std::ifstream in(file, std::ios::binary);
  std::array<char, 1 << 16> block;
  while (in.read(block.data(), block.size()).gcount() > 0)
    add_text({block.data(), static_cast<std::size_t>(in.gcount())});
  return *this;
}

std::string Fingerprint::text() const { return fmt::format("{:08x}{:08x}", crc_, adler_); }

}  // namespace voxgrad
