#include <cmath>
#include <cstring>
#include <vector>
#include <voxgrad/nifti.hpp>

#include "fail.hpp"
#include "stored_values.hpp"

namespace voxgrad::itk_bridge {
namespace {

template <class T>
void widen(const StoredSlice& slice, std::int64_t width, std::span<double> values) {
  for (std::int64_t h = 0; h < std::ssize(values) / width; ++h) {
    for (std::int64_t w = 0; w < width; ++w) {
      T stored;
      std::memcpy(&stored, slice.bytes + (slice.first + h * slice.row_step + w * slice.column_step) * sizeof(T),
                  sizeof(T));
      values[h * width + w] = slice.slope * stored + slice.intercept;
    }
  }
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

}  // namespace

void convert_slice(const StoredSlice& slice, Tensor target) {
  std::vector<double> values(target.numel());
  choose_widen(slice.number)(slice, target.size(1), values);
  if (is_floating_point(target.dtype())) {
    target.copy_(from_blob(values.data(), target.shape()));
    return;
  }
  for (double& value : values) {
    const double whole = std::rint(value);
    if (!(std::abs(value - whole) <= 0.1)) fail("expected whole numbers, but found {}", value);
    value = whole;
  }
  // A value that is out of range saturates, so it does not come back as it went in.
  if (target.copy_(from_blob(values.data(), target.shape())).to_vector<double>() != values) {
    fail("holds a value that is out of the range of {}", to_string(target.dtype()));
  }
}

Tensor allocate_volume(const Shape& shape, DType dtype) {
  double values = 1;
  for (const std::int64_t size : shape) values *= size;
  if (values < 1 || values > max_nifti_values)
    fail("expected 1 to {} values, but got {}", max_nifti_values, to_string(shape));
  return empty(shape, dtype);
}

Affine switch_world(Affine affine) {
  for (const int row : {0, 1}) {
    for (double& entry : affine[row]) entry = 0 - entry;  // unlike -entry, this gives no negative zero
  }
  return affine;
}

}  // namespace voxgrad::itk_bridge
