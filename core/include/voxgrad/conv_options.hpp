#pragma once
#include <cstdint>
#include <string>
#include <voxgrad/connection_table.hpp>
#include <voxgrad/shape.hpp>

namespace voxgrad {

/// Zeros around a convolution's input, or voxels cut from a transposed convolution's output.
class Padding {
 public:
  constexpr Padding() = default;
  /// The same amount in front of and behind each axis.
  constexpr Padding(std::int64_t all) : front_(all), back_(all) {}
  constexpr Padding(std::int64_t d, std::int64_t h, std::int64_t w) : front_(d, h, w), back_(d, h, w) {}
  constexpr Padding(Int3 each) : front_(each), back_(each) {}

  /// None.
  static constexpr Padding valid() { return {}; }
  /// Whatever gives ceil(size / stride) outputs, or size * stride when transposed. An odd voxel goes behind.
  static constexpr Padding same() {
    Padding padding;
    padding.same_ = true;
    return padding;
  }
  static constexpr Padding sides(Int3 front, Int3 back) {
    Padding padding(front);
    padding.back_ = back;
    return padding;
  }

  constexpr bool is_same() const { return same_; }
  constexpr Int3 front() const { return front_; }
  constexpr Int3 back() const { return back_; }

 private:
  Int3 front_;
  Int3 back_;
  bool same_ = false;
};

/// The settings of `conv3d` and `conv_transpose3d`. The kernel size comes from the weight.
struct ConvOptions {
  Int3 stride = 1;
  Padding padding = 0;
  Int3 dilation = 1;
  Int3 output_padding = 0;  ///< transposed only: extra outputs behind each axis, below max(stride, dilation)
  std::int64_t groups = 1;
  ConnectionTable connections = {};   ///< the weight stays dense; unconnected pairs' taps are ignored
  bool flip = false;                  ///< reverse the kernel: true convolution, not cross-correlation
  std::string data_layout = "NCDHW";  ///< or "NDHWC": the axis order of the input and the output
  std::string weight_layout = {};     ///< any order of "OIDHW". Empty is "OIDHW", or "IODHW" when transposed
};

}  // namespace voxgrad
