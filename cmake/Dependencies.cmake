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

voxgrad_find(Freetype::Freetype Freetype)
voxgrad_find(PNG::PNG PNG)
voxgrad_find(ZLIB::ZLIB ZLIB)

# Debian's minizip comes with no CMake files.
if(NOT TARGET voxgrad::minizip)
  find_library(VOXGRAD_MINIZIP_LIBRARY minizip REQUIRED)
  add_library(voxgrad::minizip INTERFACE IMPORTED)
  target_link_libraries(voxgrad::minizip INTERFACE ${VOXGRAD_MINIZIP_LIBRARY} ZLIB::ZLIB)
endif()

if(NOT voxgrad_linking_only)
  voxgrad_find(nlohmann_json::nlohmann_json nlohmann_json CONFIG)
  if(VOXGRAD_MPI)
    find_package(MPI COMPONENTS C QUIET)
  endif()
  find_path(VOXGRAD_MINIZIP_INCLUDE_DIR minizip/unzip.h REQUIRED)
  target_include_directories(voxgrad::minizip INTERFACE ${VOXGRAD_MINIZIP_INCLUDE_DIR})
  find_file(VOXGRAD_FONT DejaVuSans.ttf REQUIRED NO_CMAKE_FIND_ROOT_PATH PATHS $ENV{CONDA_PREFIX}/fonts
    /usr/share/fonts/truetype/dejavu /usr/share/fonts/dejavu-sans-fonts /usr/share/fonts/TTF ~/Library/Fonts
    DOC "The TrueType font that is built into the library, for the text in figures")
endif()
