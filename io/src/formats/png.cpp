#include <png.h>

#include <algorithm>
#include <cmath>
#include <vector>
#include <voxgrad/png.hpp>

#include "atomic_file.hpp"
#include "checks.hpp"

namespace voxgrad {
namespace {

constexpr std::int64_t max_side = 1'000'000;  // libpng's limit

// (C, H, W) as bytes in the order (H, W, C).
std::vector<std::uint8_t> interleaved_bytes(const Tensor& planes) {
  const Tensor interleaved = planes.permute({1, 2, 0});
  if (planes.dtype() == DType::UInt8) return interleaved.to_vector<std::uint8_t>();
  std::vector<std::uint8_t> bytes;
  bytes.reserve(planes.numel());
  for (const float value : interleaved.to_vector<float>()) {
    bytes.push_back(value > 0 ? std::lround(255 * std::min(value, 1.0F)) : 0);  // NaN is black
  }
  return bytes;
}

std::string encode(std::string_view op, const Tensor& pixels) {
  check_defined(op, "pixels", pixels);
  if (!is_floating_point(pixels.dtype()) && pixels.dtype() != DType::UInt8 && pixels.dtype() != DType::Bool) {
    fail("{}: expected pixels of uint8, bool or floats, got {}", op, to_string(pixels.dtype()));
  }
  const Tensor planes = pixels.dim() == 2 ? pixels.detach().unsqueeze(0) : pixels.detach();
  const std::int64_t channels = planes.dim() == 3 ? planes.size(0) : 0;
  if (channels != 1 && channels != 3 && channels != 4) {
    fail("{}: expected pixels of shape (H, W), or (C, H, W) with C 1, 3 or 4, got {}", op, to_string(pixels.shape()));
  }
  if (planes.numel() == 0 || std::max(planes.size(1), planes.size(2)) > max_side) {
    fail("{}: expected a height and width from 1 to {}, got {}", op, max_side, to_string(pixels.shape()));
  }

  png_image image = {};
  image.version = PNG_IMAGE_VERSION;
  image.height = planes.size(1);
  image.width = planes.size(2);
  image.format = channels == 1 ? PNG_FORMAT_GRAY : channels == 3 ? PNG_FORMAT_RGB : PNG_FORMAT_RGBA;
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(image);
  std::string png(size, '\0');
  if (png_image_write_to_memory(&image, png.data(), &size, 0, interleaved_bytes(planes).data(), 0, nullptr) == 0) {
    fail("{}: cannot encode pixels {}: {}", op, to_string(pixels.shape()), image.message);
  }
  return png.substr(0, size);
}

}  // namespace

std::string encode_png(const Tensor& pixels) { return encode("encode_png", pixels); }

void write_png(const std::filesystem::path& path, const Tensor& pixels) {
  write_atomically("write_png", path, encode("write_png", pixels));
}

}  // namespace voxgrad
