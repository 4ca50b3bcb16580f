// The parts of ITK that the bridge uses. <voxgrad/itk_image.hpp> must come first, since it makes them compile with
// clang.
#pragma once
// clang-format off
#include <voxgrad/itk_image.hpp>
#include <itkMetaImageIO.h>
#include <itkNrrdImageIO.h>
#include <itkTIFFImageIO.h>
// clang-format on
