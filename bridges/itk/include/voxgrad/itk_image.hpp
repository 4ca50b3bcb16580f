// Copies between `itk::Image` and `Volume`, for programs that already use ITK. This header includes ITK's own.
//
//   const vg::Volume scan = vg::from_itk(*reader->GetOutput());
//   const auto mask = vg::to_itk<std::uint8_t>(segmenter.predict(scan.data, scan.geometry));
#pragma once

// Debian's ITK 5.2 has a table of language features for g++ alone, and stops any other compiler. Clang has all of those
// features, so it reads the table under g++'s name.
#if defined(__clang__) && __has_include(<compilers/ITK_COMPILER_INFO_GNU_CXX.h>)
#pragma push_macro("__clang__")
#pragma push_macro("__GNUC__")
#undef __clang__
#undef __GNUC__
#define __GNUC__ 12
#include <itk_compiler_detection.h>
#pragma pop_macro("__GNUC__")
#pragma pop_macro("__clang__")
#endif

#include <itkImage.h>
#include <algorithm>
#include <type_traits>
#include <voxgrad/volume.hpp>

namespace voxgrad {

namespace detail {
/// The element type of the tensor that holds ITK's `Pixel`: the same where tensors have it, and otherwise double.
template <class Pixel>
using TensorElement =
    std::conditional_t<std::is_same_v<Pixel, float> || std::is_same_v<Pixel, std::uint8_t> ||
                           std::is_same_v<Pixel, std::int16_t> || std::is_same_v<Pixel, std::uint16_t> ||
                           std::is_same_v<Pixel, std::int32_t>,
                       Pixel, double>;

/// ITK's first two world axes point the other way.
constexpr double lps_sign(unsigned row) { return row < 2 ? -1 : 1; }
}  // namespace detail

/// The image's buffered region as (1, D, H, W), at the same place in the patient.
template <class Pixel>
requires std::is_arithmetic_v<Pixel> Volume from_itk(const ::itk::Image<Pixel, 3>& image) {
  using Element = detail::TensorElement<Pixel>;
  const auto& region = image.GetBufferedRegion();
  const auto size = [&](unsigned axis) { return static_cast<std::int64_t>(region.GetSize(axis)); };
  Tensor values = empty({1, size(2), size(1), size(0)}, dtype_of<Element>());
  std::copy_n(image.GetBufferPointer(), values.numel(), values.data<Element>());

  ::itk::Point<double, 3> origin;
  image.TransformIndexToPhysicalPoint(region.GetIndex(), origin);
  Affine affine = identity_affine;
  for (unsigned row = 0; row < 3; ++row) {
    for (unsigned axis = 0; axis < 3; ++axis) {
      affine[row][axis] = detail::lps_sign(row) * image.GetDirection()(row, axis) * image.GetSpacing()[axis];
    }
    affine[row][3] = detail::lps_sign(row) * origin[row];
  }
  return {values, VolumeGeometry::from_affine(affine)};
}

/// An image from a volume of one channel, (1, D, H, W) or (D, H, W). Values are converted as by `Tensor::to`.
template <class Pixel>
requires std::is_arithmetic_v<Pixel>
typename ::itk::Image<Pixel, 3>::Pointer to_itk(const Volume& volume) {
  using Image = ::itk::Image<Pixel, 3>;
  const Tensor& values = volume.data;
  if (values.dim() != 3 && (values.dim() != 4 || values.size(0) != 1)) {
    throw Error("to_itk: expected a volume (1, D, H, W) or (D, H, W), but got " + to_string(values.shape()));
  }
  const Affine affine = volume.geometry.affine();
  typename Image::SizeType size;
  typename Image::SpacingType spacing;
  typename Image::PointType origin;
  typename Image::DirectionType direction;
  for (unsigned axis = 0; axis < 3; ++axis) {
    size[axis] = values.size(-1 - static_cast<int>(axis));
    spacing[axis] = volume.geometry.voxel_size()[axis];
    origin[axis] = detail::lps_sign(axis) * affine[axis][3];
    for (unsigned row = 0; row < 3; ++row)
      direction(row, axis) = detail::lps_sign(row) * affine[row][axis] / spacing[axis];
  }
  auto image = Image::New();
  image->SetRegions(size);
  image->SetSpacing(spacing);
  image->SetOrigin(origin);
  image->SetDirection(direction);
  image->Allocate();
  using Element = detail::TensorElement<Pixel>;
  const Tensor converted = values.detach().to(dtype_of<Element>()).contiguous();
  std::copy_n(converted.data<Element>(), converted.numel(), image->GetBufferPointer());
  return image;
}

}  // namespace voxgrad
