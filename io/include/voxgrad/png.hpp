// Pictures from pixels. <voxgrad/figure.hpp> draws them from volumes and curves.
#pragma once
#include <filesystem>
#include <string>
#include <voxgrad/tensor.hpp>

namespace voxgrad {

/// The bytes of a PNG file. `pixels` is (H, W), or (C, H, W) with 1, 3 or 4 channels for grey, RGB or RGBA. UInt8 runs
/// from 0 to 255; floats and Bool run from 0 to 1, and are clamped.
std::string encode_png(const Tensor& pixels);

/// Writes `encode_png(pixels)`, atomically.
void write_png(const std::filesystem::path& path, const Tensor& pixels);

}  // namespace voxgrad
