# What keeps a build short. None of it changes what the library computes.

# ccache, where it is installed. It can only cache files that use a precompiled header if it is told to allow them.
find_program(VOXGRAD_CCACHE ccache)
if(PROJECT_IS_TOP_LEVEL AND VOXGRAD_CCACHE AND NOT DEFINED CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_SLOPPINESS=pch_defines,time_macros ${VOXGRAD_CCACHE})
endif()

# A static library is compiled without waiting for those that it uses to be finished.
set(CMAKE_OPTIMIZE_DEPENDENCIES ON)

# Parsing the standard library and fmt is half the time that a typical file takes, so they are parsed once.
set(voxgrad_usual_headers <algorithm> <array> <atomic> <cmath> <functional> <map> <memory> <numeric> <optional> <ostream>
  <span> <string> <vector> <fmt/format.h>)

# voxgrad_precompile(target group headers...): the targets of a group share one precompiled copy of the usual headers
# and of `headers`. They must all be compiled with the same flags: g++ 12 can crash if even the level of -O differs.
function(voxgrad_precompile target group)
  set(holder voxgrad_precompiled_${group})
  if(NOT TARGET ${holder})
    file(CONFIGURE OUTPUT ${holder}.cpp CONTENT "")
    add_library(${holder} OBJECT EXCLUDE_FROM_ALL ${CMAKE_CURRENT_BINARY_DIR}/${holder}.cpp)
    target_precompile_headers(${holder} PRIVATE ${voxgrad_usual_headers} ${ARGN})
    voxgrad_compile_like(${holder} ${target})
  endif()
  target_precompile_headers(${target} REUSE_FROM ${holder})
endfunction()

# voxgrad_compile_by_folder(target): compiles the files of each folder together, as one translation unit. Most of what
# is left of a small file's time goes into the same templates of the standard library, which are then made only once.
# So two files of one folder must not give the same name to different things, even in unnamed namespaces.
option(VOXGRAD_UNITY "Compile the files of each folder together" ON)
function(voxgrad_compile_by_folder target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${VOXGRAD_UNITY} UNITY_BUILD_MODE GROUP)
  # g++ takes an included source file for a header, and would warn of its unnamed namespaces.
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
  get_target_property(sources ${target} SOURCES)
  list(FILTER sources INCLUDE REGEX "/src/.*\\.cpp$")
  foreach(source IN LISTS sources)
    file(STRINGS ${source} includes_itself REGEX "foreach_target")  # as Highway's files do, once for each SIMD target
    if(NOT includes_itself)
      cmake_path(GET source PARENT_PATH folder)
      cmake_path(GET folder FILENAME group)
      set_property(SOURCE ${source} PROPERTY UNITY_GROUP ${group})
    endif()
  endforeach()
endfunction()

# Gives a target the flags and include folders of `model`, without having to wait for what `model` links.
function(voxgrad_compile_like target model)
  target_include_directories(${target} PRIVATE $<TARGET_PROPERTY:${model},INCLUDE_DIRECTORIES>)
  target_compile_definitions(${target} PRIVATE $<TARGET_PROPERTY:${model},COMPILE_DEFINITIONS>)
  target_compile_options(${target} PRIVATE $<TARGET_PROPERTY:${model},COMPILE_OPTIONS>)
  target_compile_features(${target} PRIVATE cxx_std_20)
  get_target_property(is_pic ${model} POSITION_INDEPENDENT_CODE)
  set_target_properties(${target} PROPERTIES CXX_EXTENSIONS OFF POSITION_INDEPENDENT_CODE ${is_pic})
endfunction()

# voxgrad_split_off(library part regex): the library's sources that match become the object library `part`. The library
# still holds them, but a program can now link them without building the rest.
function(voxgrad_split_off library part regex)
  get_target_property(sources ${library} SOURCES)
  set(own ${sources})
  list(FILTER own INCLUDE REGEX "${regex}")
  list(REMOVE_ITEM sources ${own})
  add_library(${part} OBJECT ${own})
  voxgrad_compile_like(${part} ${library})
  set_target_properties(${library} PROPERTIES SOURCES "${sources};$<TARGET_OBJECTS:${part}>")
endfunction()
