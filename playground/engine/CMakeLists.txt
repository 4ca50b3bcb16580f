# The playground's engine: the framework and this folder, as WebAssembly. scripts/build-playground runs this under emcmake.
cmake_minimum_required(VERSION 3.22)
project(voxgrad_playground LANGUAGES C CXX)
if(NOT EMSCRIPTEN)
  message(FATAL_ERROR "This project needs Emscripten. Run 'make playground' in the repository's top folder.")
endif()

# The four libraries are used as headers alone, so an installation for any processor serves.
set(VOXGRAD_HEADERS "" CACHE PATH "The include folder that holds Eigen, Highway, fmt and spdlog")
foreach(library Eigen3::Eigen hwy::hwy fmt::fmt spdlog::spdlog)
  add_library(${library} INTERFACE IMPORTED)
  target_include_directories(${library} INTERFACE ${VOXGRAD_HEADERS} ${VOXGRAD_HEADERS}/eigen3)
endforeach()
add_compile_definitions(FMT_HEADER_ONLY HWY_COMPILE_ONLY_STATIC)
add_compile_options(-msimd128)

set(CMAKE_DISABLE_FIND_PACKAGE_OpenMP ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(VOXGRAD_FRAMEWORK_ONLY ON CACHE BOOL "")
add_subdirectory(../.. framework)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(engine ${sources})
target_link_libraries(engine PRIVATE voxgrad::voxgrad hwy::hwy embind)
target_compile_options(engine PRIVATE -O1 -Wall -Wextra -Wshadow)
# Above -O1, linking needs a newer Binaryen than conda-forge's Emscripten has. With assertions, it can use the C and C++
# libraries that come with it, where it would otherwise spend minutes on compiling others.
target_link_options(engine PRIVATE -O1 -sASSERTIONS=1 -sSTACK_OVERFLOW_CHECK=0 -sEXPORT_ES6 -sENVIRONMENT=worker
  -sALLOW_MEMORY_GROWTH -sSTACK_SIZE=4MB -sFILESYSTEM=0 -sDYNAMIC_EXECUTION=0 -Wl,--wrap=__cxa_throw)
