# Everything the library is built on. The installed package reads this file too, with `voxgrad_linking_only` set,
# because a static library's users link its dependencies but never see their headers.

# A parent project's own copy of a library comes first, so that a program never holds two.
macro(voxgrad_find target)
  if(NOT TARGET ${target})
    find_package(${ARGN} REQUIRED)
  endif()
endmacro()

voxgrad_find(spdlog::spdlog spdlog CONFIG)
voxgrad_find(fmt::fmt fmt CONFIG)
voxgrad_find(hwy::hwy hwy CONFIG)
find_package(OpenMP COMPONENTS CXX QUIET)
if(NOT voxgrad_linking_only)
  voxgrad_find(Eigen3::Eigen Eigen3 CONFIG)
endif()
if(VOXGRAD_FRAMEWORK_ONLY)
  return()
endif()

voxgrad_find(PNG::PNG PNG)
voxgrad_find(ZLIB::ZLIB ZLIB)

# Debian 12's NIFTIConfig.cmake names files that it does not install, so nifti_clib is found by hand.
if(NOT TARGET voxgrad::nifti_clib)
  find_library(VOXGRAD_NIFTI2_LIBRARY nifti2 REQUIRED)
  find_library(VOXGRAD_ZNZ_LIBRARY znz REQUIRED)
  add_library(voxgrad::nifti_clib INTERFACE IMPORTED)
  target_link_libraries(voxgrad::nifti_clib INTERFACE ${VOXGRAD_NIFTI2_LIBRARY} ${VOXGRAD_ZNZ_LIBRARY} ZLIB::ZLIB)
endif()

# These two come with no CMake files.
if(NOT TARGET voxgrad::minizip)
  find_library(VOXGRAD_MINIZIP_LIBRARY minizip REQUIRED)
  add_library(voxgrad::minizip INTERFACE IMPORTED)
  target_link_libraries(voxgrad::minizip INTERFACE ${VOXGRAD_MINIZIP_LIBRARY} ZLIB::ZLIB)
  find_library(VOXGRAD_CSV_LIBRARY csv REQUIRED)
  add_library(voxgrad::libcsv INTERFACE IMPORTED)
  target_link_libraries(voxgrad::libcsv INTERFACE ${VOXGRAD_CSV_LIBRARY})
endif()

if(NOT voxgrad_linking_only)
  voxgrad_find(nlohmann_json::nlohmann_json nlohmann_json CONFIG)
  if(VOXGRAD_MPI)
    find_package(MPI COMPONENTS C QUIET)
  endif()
  find_path(VOXGRAD_NIFTI_INCLUDE_DIR nifti2_io.h PATH_SUFFIXES nifti REQUIRED)
  target_include_directories(voxgrad::nifti_clib INTERFACE ${VOXGRAD_NIFTI_INCLUDE_DIR})
  find_path(VOXGRAD_MINIZIP_INCLUDE_DIR minizip/unzip.h REQUIRED)
  target_include_directories(voxgrad::minizip INTERFACE ${VOXGRAD_MINIZIP_INCLUDE_DIR})
  find_path(VOXGRAD_CSV_INCLUDE_DIR csv.h REQUIRED)
  target_include_directories(voxgrad::libcsv INTERFACE ${VOXGRAD_CSV_INCLUDE_DIR})
  find_path(VOXGRAD_STB_INCLUDE_DIR stb_truetype.h PATH_SUFFIXES stb REQUIRED)
  find_file(VOXGRAD_FONT DejaVuSans.ttf REQUIRED NO_CMAKE_FIND_ROOT_PATH
    PATHS /usr/share/fonts/truetype/dejavu /usr/share/fonts/dejavu-sans-fonts /usr/share/fonts/TTF ~/Library/Fonts
    DOC "The TrueType font that is built into the library, for the text in figures")
endif()
