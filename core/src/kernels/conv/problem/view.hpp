// Positions in three dimensions, and the strided arrays that the kernels read and write.
#pragma once
#include <cstdint>
#include <utility>
#include <voxgrad/dtype.hpp>
#include <voxgrad/shape.hpp>

namespace voxgrad::kernels {

/// With a position and the steps along D, H and W, this is the position's offset in memory.
constexpr std::int64_t dot(Int3 a, Int3 b) { return a.d * b.d + a.h * b.h + a.w * b.w; }

/// The product along each axis.
constexpr Int3 times(Int3 a, Int3 b) { return {a.d * b.d, a.h * b.h, a.w * b.w}; }

/// The position of element number `index` in an array of `size`, counting along W first.
constexpr Int3 position_in(Int3 size, std::int64_t index) {
  return {index / size.w / size.h, index / size.w % size.h, index % size.w};
}

constexpr bool is_inside(Int3 at, Int3 size) {
  return at.d >= 0 && at.d < size.d && at.h >= 0 && at.h < size.h && at.w >= 0 && at.w < size.w;
}

/// Whether the elements of an array of `size` all lie `step.w` apart, so that they are one long row.
constexpr bool is_evenly_spaced(Int3 size, Int3 step) {
  return (size.h == 1 || step.h == size.w * step.w) && (size.d == 1 || step.d == size.h * size.w * step.w);
}

/// Calls `body(position)` for each position in an array of `size`, along W first.
template <class Body>
[[gnu::always_inline]] inline void for_each_in(const Int3& size, const Body& body) {
  for (std::int64_t d = 0; d < size.d; ++d) {
    for (std::int64_t h = 0; h < size.h; ++h) {
      for (std::int64_t w = 0; w < size.w; ++w) body(Int3{d, h, w});
    }
  }
}

/// The second array of a view that is two joined along the channels.
template <class T>
struct JoinedPart {
  T* data = nullptr;
  std::int64_t first = 0;  ///< of the view's channels that lie in it
  std::int64_t sample_step = 0;
  std::int64_t channel_step = 0;
  Int3 step = 0;
};

/// With this, a view holds  leaky_relu((x - centre) * scale + shift, slope)  for the x in its memory.
struct DeferredNorm {
  const float* centres = nullptr;  ///< an array with the steps below, which are 0 along the voxels
  std::int64_t term_step = 0;      ///< from a centre to its scale, and on to its shift
  std::int64_t sample_step = 0;
  std::int64_t channel_step = 1;
  Int3 step = 0;
  float slope = 1;
};

/// A strided (N, C, D, H, W) array in someone else's memory. A weight is one too, with the axes (y channel, x channel
/// within its group, kD, kH, kW).
template <class T>
struct View {
  T* data = nullptr;
  std::int64_t samples = 0;
  std::int64_t channels = 0;
  Int3 size;
  std::int64_t sample_step = 0;
  std::int64_t channel_step = 0;
  Int3 step;

  /// A volume in half precision is here instead, and `data` is null. Only gemm/packed_voxels.cpp can read that.
  std::uint16_t* half_data = nullptr;
  DType half_dtype = DType::BFloat16;

  /// At most one of these two is set. Apart from that file, only the first of Winograd's transforms knows of them.
  JoinedPart<T> joined = {};
  DeferredNorm norm = {};

  bool is_deferred() const { return joined.data != nullptr || norm.centres != nullptr; }
  std::int64_t elements() const { return samples * channels * size.product(); }
  std::int64_t offset_of(std::int64_t n, std::int64_t c, Int3 at) const {
    return n * sample_step + c * channel_step + dot(at, step);
  }
  T& operator()(std::int64_t n, std::int64_t c, Int3 at) const { return data[offset_of(n, c, at)]; }

  /// Calls `body(part, its first channel)` for the one or two arrays that make it up.
  template <class Body>
  void for_each_part(const Body& body) const {
    if (joined.data == nullptr) return body(*this, 0);
    body(View{data, samples, joined.first, size, sample_step, channel_step, step}, 0);
    body(
        View{joined.data, samples, channels - joined.first, size, joined.sample_step, joined.channel_step, joined.step},
        joined.first);
  }

  View with_axes_swapped(int a, int b) const {
    View result = *this;
    for (Int3* axes : {&result.size, &result.step, &result.joined.step, &result.norm.step})
      std::swap((*axes)[a], (*axes)[b]);
    return result;
  }

  /// The channels and W trade places. It must be of one part.
  View with_channels_along_w() const {
    View result = *this;
    std::swap(result.channels, result.size.w);
    std::swap(result.channel_step, result.step.w);
    std::swap(result.norm.channel_step, result.norm.step.w);
    return result;
  }

  /// The same array, read backwards along D, H and W.
  View reversed() const {
    View result = *this;
    if (data != nullptr) result.data += dot({size.d - 1, size.h - 1, size.w - 1}, step);
    result.step = times(step, -1);
    return result;
  }
};

}  // namespace voxgrad::kernels
