// zlib's and gzip's streams, through libdeflate. It works on a whole stream at once, so it always reaches the checksum
// at its end. The readers of ITK and libtiff stop as soon as they have enough bytes, and then never see it.
#pragma once
#include <cstdint>
#include <span>
#include <string>

namespace voxgrad::itk_bridge {

/// Decompresses a zlib stream, or gzip's members, and returns how many bytes that gave. Throws if the stream is cut
/// short, fails its checksum, or does not fit.
std::int64_t inflate_into(std::span<char> target, std::span<const char> stream);

/// Levels above this take much longer, and gain little on scans. Level 0 only wraps the bytes.
inline constexpr int usual_level = 2;

std::string zlib_stream(std::span<const char> bytes, int level = usual_level);
std::string gzip_stream(std::span<const char> bytes);

}  // namespace voxgrad::itk_bridge
