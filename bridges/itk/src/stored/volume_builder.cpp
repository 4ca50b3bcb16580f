#include "stored/volume_builder.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <voxgrad/nifti.hpp>

#include "fail.hpp"
#include "kernels/dispatch.hpp"
#include "stored_numbers.hpp"
#include "voxels/affine.hpp"

namespace voxgrad::itk_bridge {
namespace {

template <class T>
void widen(const char* bytes, const StoredPlane& plane, std::span<double> row) {
  const auto fill = [&, slope = plane.slope, intercept = plane.intercept](std::int64_t step) {
    for (std::int64_t w = 0; w < std::ssize(row); ++w) {
      T stored;
      std::memcpy(&stored, bytes + w * step * std::int64_t{sizeof(T)}, sizeof(T));
      row[w] = slope * stored + intercept;
    }
  };
  plane.column_step == 1 ? fill(1) : fill(plane.column_step);  // a step that is known to be 1 is vectorised
}

auto choose_widen(StoredNumber number) {
  using Kind = StoredNumber::Kind;
  if (number.kind == Kind::Float) return number.bytes == 4 ? widen<float> : widen<double>;
  const bool is_signed = number.kind == Kind::Signed;
  switch (number.bytes) {
    case 1: return is_signed ? widen<std::int8_t> : widen<std::uint8_t>;
    case 2: return is_signed ? widen<std::int16_t> : widen<std::uint16_t>;
    case 4: return is_signed ? widen<std::int32_t> : widen<std::uint32_t>;
    default: return is_signed ? widen<std::int64_t> : widen<std::uint64_t>;
  }
}

bool lies_within(const StoredPlane& plane, std::int64_t numbers) {
  const std::int64_t down = (plane.rows - 1) * plane.row_step;
  const std::int64_t across = (plane.columns - 1) * plane.column_step;
  const auto [lowest, highest] = std::minmax({std::int64_t{0}, down, across, down + across});
  return plane.first + lowest >= 0 && plane.first + highest < numbers;
}

}  // namespace

StoredNumber stored_number(DType dtype) {
  using Kind = StoredNumber::Kind;
  const bool is_unsigned = dtype == DType::UInt8 || dtype == DType::UInt16;
  return {is_floating_point(dtype) ? Kind::Float : is_unsigned ? Kind::Unsigned : Kind::Signed, size_of(dtype)};
}

VolumeBuilder::VolumeBuilder(const Shape& shape, DType dtype) {
  count_values(shape);
  volume_ = empty(shape, dtype);
}

void VolumeBuilder::add(std::span<const char> bytes, const StoredPlane& plane, const PlaneTarget& target) {
  if (!lies_within(plane, std::ssize(bytes) / plane.number.bytes)) fail("has fewer pixels than its header says");
  const Shape& size = volume_.shape();
  if (target.channel >= size[0] || target.slice >= size[1] || target.top + plane.rows > size[2] ||
      target.left + plane.columns > size[3]) {
    fail("has more pixels than its header says");
  }
  row_.resize(plane.columns);
  const auto widen_row = choose_widen(plane.number);
  kernels::with_any_type(volume_.dtype(), [&]<class T>() {
    T* const slice = volume_.data<T>() + (target.channel * size[1] + target.slice) * size[2] * size[3];
    for (std::int64_t h = 0; h < plane.rows; ++h) {
      widen_row(bytes.data() + (plane.first + h * plane.row_step) * plane.number.bytes, plane, row_);
      std::transform(row_.begin(), row_.end(), slice + (target.top + h) * size[3] + target.left,
                     [](double value) { return narrow<T>(value, throw_error); });
    }
  });
  filled_ += plane.rows * plane.columns;
}

Tensor VolumeBuilder::finish() const {
  if (filled_ != volume_.numel()) fail("has {} of the {} values that its header promises", filled_, volume_.numel());
  return volume_;
}

Tensor interleave(const Tensor& volume) {
  const DType own = volume.dtype();
  const DType stored = own == DType::Bool ? DType::UInt8 : is_half(own) ? DType::Float32 : own;
  return volume.detach().permute({1, 2, 3, 0}).to(stored).contiguous();
}

std::int64_t count_values(const Shape& sizes) {
  double values = 1;
  for (const std::int64_t size : sizes) values *= std::max<std::int64_t>(size, 0);
  if (values < 1 || values > max_nifti_values) {
    fail("expected 1 to {} values, but its sizes are {}", max_nifti_values, to_string(sizes));
  }
  return static_cast<std::int64_t>(values);
}

Affine switch_world(Affine affine) {
  for (const int row : {0, 1}) {
    for (double& entry : affine[row]) entry = 0 - entry;  // unlike -entry, this gives no negative zero
  }
  return affine;
}

VolumeGeometry placed_geometry(const Affine& affine) {
  if (!std::isnormal(data::voxel_volume(affine)) || !std::isfinite(affine[0][3] + affine[1][3] + affine[2][3])) {
    fail("expected a finite origin, and a spacing and directions that give its voxels a volume");
  }
  return VolumeGeometry::from_affine(affine);
}

}  // namespace voxgrad::itk_bridge
