# ITK's own CMake package loads every module's dependencies, warns about tools that Debian leaves out, and would have to
# be found again by every user. The bridge needs only a few shared libraries, so it finds those by hand.
set(versions 5.4 5.3 5.2)
list(TRANSFORM versions PREPEND ITK- OUTPUT_VARIABLE folders)
find_path(VOXGRAD_ITK_INCLUDE_DIR NrrdIO.h PATH_SUFFIXES ${folders})
if(NOT VOXGRAD_ITK_INCLUDE_DIR)
  return()
endif()
find_package(TIFF 4.5 QUIET)
foreach(header gdcmPixmapReader.h dcmtk/dcmdata/dcfilefo.h expat.h libdeflate.h)
  string(MAKE_C_IDENTIFIER VOXGRAD_${header}_DIR variable)
  find_path(${variable} ${header} PATH_SUFFIXES gdcm-3.0 gdcm-3.2)
  list(APPEND include_folders ${${variable}})
endforeach()
string(REGEX MATCH "[0-9.]+$" version ${VOXGRAD_ITK_INCLUDE_DIR})
foreach(name ITKNrrdIO ITKCommon itkvnl_algo itkvnl itksys
             gdcmMSFF gdcmDSED gdcmCommon dcmdata oflog ofstd tiff expat deflate)
  find_library(VOXGRAD_${name}_LIBRARY NAMES ${name}-${version} ${name})
  list(APPEND libraries ${VOXGRAD_${name}_LIBRARY})
endforeach()
if(NOT TIFF_FOUND OR "${include_folders};${libraries}" MATCHES "NOTFOUND")
  message(WARNING "ITK is there, but voxgrad::itk is not built: it also needs the libraries of bridges/packages.txt")
  return()
endif()

# voxgrad::itk is not a part of voxgrad::voxgrad, so that other programs neither link ITK nor need it.
voxgrad_library(itk USES data)
add_library(voxgrad::itk ALIAS voxgrad_itk)
target_include_directories(voxgrad_itk PRIVATE ${PROJECT_SOURCE_DIR}/io/internal ${PROJECT_SOURCE_DIR}/data/internal)
# Users get ITK's headers too, for <voxgrad/itk_image.hpp>.
target_include_directories(voxgrad_itk SYSTEM PUBLIC ${VOXGRAD_ITK_INCLUDE_DIR}
  PRIVATE ${include_folders} ${TIFF_INCLUDE_DIRS})
target_link_libraries(voxgrad_itk PUBLIC ${libraries} INTERFACE voxgrad
  PRIVATE $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
voxgrad_optimise_loops(src/stored/volume_builder.cpp src/dicom/pixels.cpp)
voxgrad_compile_by_folder(voxgrad_itk)
