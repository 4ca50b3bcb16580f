# ITK's own CMake package loads every module's dependencies, warns about tools that Debian leaves out, and would have to
# be found again by every user. The bridge needs only a few shared libraries, so it finds those by hand.
set(versions 5.4 5.3 5.2)
list(TRANSFORM versions PREPEND ITK- OUTPUT_VARIABLE folders)
find_path(VOXGRAD_ITK_INCLUDE_DIR itkNrrdImageIO.h PATH_SUFFIXES ${folders})
find_path(VOXGRAD_GDCM_INCLUDE_DIR gdcmImageReader.h PATH_SUFFIXES gdcm-3.0 gdcm-3.2)
find_path(VOXGRAD_TIFF_INCLUDE_DIR tiffio.h)
if(NOT VOXGRAD_ITK_INCLUDE_DIR OR NOT VOXGRAD_GDCM_INCLUDE_DIR OR NOT VOXGRAD_TIFF_INCLUDE_DIR)
  return()
endif()
string(REGEX MATCH "[0-9.]+$" version ${VOXGRAD_ITK_INCLUDE_DIR})
foreach(name ITKIONRRD ITKIOMeta ITKIOTIFF ITKIOImageBase ITKCommon itkvnl_algo itkvnl itksys
             gdcmMSFF gdcmDSED gdcmCommon tiff)
  find_library(VOXGRAD_${name}_LIBRARY NAMES ${name}-${version} ${name})
  if(NOT VOXGRAD_${name}_LIBRARY)
    message(WARNING "ITK's headers are there, but its library ${name} is not, so voxgrad::itk is not built")
    return()
  endif()
  list(APPEND libraries ${VOXGRAD_${name}_LIBRARY})
endforeach()

# voxgrad::itk is not a part of voxgrad::voxgrad, so that other programs neither link ITK nor need it.
voxgrad_library(itk USES data)
add_library(voxgrad::itk ALIAS voxgrad_itk)
target_include_directories(voxgrad_itk PRIVATE ${PROJECT_SOURCE_DIR}/io/internal ${PROJECT_SOURCE_DIR}/data/internal)
# Users get ITK's headers too, for <voxgrad/itk_image.hpp>.
target_include_directories(voxgrad_itk SYSTEM PUBLIC ${VOXGRAD_ITK_INCLUDE_DIR}
  PRIVATE ${VOXGRAD_GDCM_INCLUDE_DIR} ${VOXGRAD_TIFF_INCLUDE_DIR})
target_link_libraries(voxgrad_itk PUBLIC ${libraries} PRIVATE ZLIB::ZLIB INTERFACE voxgrad)
voxgrad_optimise_loops(src/stored_values.cpp)
