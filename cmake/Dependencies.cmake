# Everything the library is built on. The installed package reads this file too, with `voxgrad_linking_only` set,
# because a static library's users link its dependencies but never see their headers.

find_package(spdlog CONFIG REQUIRED)
find_package(fmt CONFIG REQUIRED)
find_package(hwy CONFIG REQUIRED)
find_package(OpenMP COMPONENTS CXX QUIET)
find_package(PNG REQUIRED)
find_package(ZLIB REQUIRED)

# Debian 12's NIFTIConfig.cmake names files that it does not install, so nifti_clib is found by hand.
if(NOT TARGET voxgrad::nifti_clib)
  find_library(VOXGRAD_NIFTI2_LIBRARY nifti2 REQUIRED)
  find_library(VOXGRAD_ZNZ_LIBRARY znz REQUIRED)
  add_library(voxgrad::nifti_clib INTERFACE IMPORTED)
  target_link_libraries(voxgrad::nifti_clib INTERFACE ${VOXGRAD_NIFTI2_LIBRARY} ${VOXGRAD_ZNZ_LIBRARY} ZLIB::ZLIB)
endif()

if(NOT voxgrad_linking_only)
  find_package(Eigen3 3.4 CONFIG REQUIRED)
  find_package(nlohmann_json CONFIG REQUIRED)
  if(VOXGRAD_MPI)
    find_package(MPI COMPONENTS C QUIET)
  endif()
  find_path(VOXGRAD_NIFTI_INCLUDE_DIR nifti2_io.h PATH_SUFFIXES nifti REQUIRED)
  target_include_directories(voxgrad::nifti_clib INTERFACE ${VOXGRAD_NIFTI_INCLUDE_DIR})
  find_path(VOXGRAD_STB_INCLUDE_DIR stb_truetype.h PATH_SUFFIXES stb REQUIRED)
  find_file(VOXGRAD_FONT DejaVuSans.ttf REQUIRED NO_CMAKE_FIND_ROOT_PATH
    PATHS /usr/share/fonts/truetype/dejavu /usr/share/fonts/dejavu-sans-fonts /usr/share/fonts/TTF ~/Library/Fonts
    DOC "The TrueType font that is built into the library, for the text in figures")
endif()
