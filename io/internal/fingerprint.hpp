#pragma once
#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <voxgrad/tensor.hpp>

namespace voxgrad {

/// 64 bits that tell some bytes from others, and are the same in every release: their CRC-32 and their Adler-32.
class Fingerprint {
 public:
  Fingerprint& add_text(std::string_view bytes);
  /// Its shape and its elements.
  Fingerprint& add_tensor(const Tensor& tensor);
  /// Its bytes. A file that cannot be read adds none.
  Fingerprint& add_file(const std::filesystem::path& file);

  std::uint64_t value() const { return std::uint64_t{crc_} << 32 | adler_; }
  /// The value as sixteen hexadecimal digits.
  std::string text() const;

 private:
  std::uint32_t crc_ = 0;
  std::uint32_t adler_ = 1;
};

}  // namespace voxgrad
