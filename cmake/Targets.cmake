# How the project's own targets are compiled. Nothing set here reaches a user's targets but the C++ standard.

# For the files that loop over elements, whatever the build type.
set(voxgrad_optimise -O3)
if(VOXGRAD_SANITIZE)
  include(cmake/Sanitize.cmake)
endif()

# voxgrad_optimise_loops(sources...): marks such files in a library whose other files have no such loops.
function(voxgrad_optimise_loops)
  set_property(SOURCE ${ARGN} APPEND PROPERTY COMPILE_OPTIONS ${voxgrad_optimise})
  set_property(SOURCE ${ARGN} PROPERTY SKIP_PRECOMPILE_HEADERS ON)
endfunction()

function(voxgrad_warnings target)
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wshadow $<$<BOOL:${VOXGRAD_WERROR}>:-Werror>)
  set_target_properties(${target} PROPERTIES CXX_EXTENSIONS OFF)
endfunction()

# Lets a target include core/internal/.
function(voxgrad_use_internals target)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/core/internal)
  target_link_libraries(${target} PRIVATE fmt::fmt)
endfunction()

# Lets a target include Highway. Every file that does must agree on the list of SIMD targets. The wanted ones are named,
# so that a newer Highway adds none: SVE forbids arrays of vectors, and the others add build time and no speed.
function(voxgrad_use_highway target)
  target_link_libraries(${target} PRIVATE hwy::hwy)
  target_compile_definitions(${target} PRIVATE
    "HWY_DISABLED_TARGETS=(~(HWY_AVX3|HWY_AVX2|HWY_NEON|HWY_WASM|HWY_EMU128|HWY_SCALAR))")
  if(VOXGRAD_SANITIZE)  # the fallback with one lane, as under g++ 12: four emulated ones take minutes to compile
    target_compile_definitions(${target} PRIVATE HWY_BROKEN_EMU128=1)
  endif()
endfunction()

# voxgrad_library(ops USES core): the target voxgrad_ops from this folder's src/. It sees the headers of the folders
# that it uses, with their internal/, and no others. So an include that points the wrong way does not compile.
function(voxgrad_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" USES)
  set(target voxgrad_${name})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cpp)
  add_library(${target} ${sources})
  foreach(used IN LISTS arg_USES)
    target_link_libraries(${target} PUBLIC voxgrad_${used})
    target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/${used}/internal)
  endforeach()
  target_include_directories(${target}
    PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>
    PRIVATE src internal)
  target_compile_features(${target} PUBLIC cxx_std_20)
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON EXPORT_NAME ${name}
    VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
    INSTALL_RPATH "$<IF:$<PLATFORM_ID:Darwin>,@loader_path,$ORIGIN>")
  # Outside the loops over elements, more than -O1 doubles the time to compile and saves next to none. A parent project
  # that sets no build type gets the same.
  target_compile_options(${target} PRIVATE $<$<OR:$<CONFIG:>,$<CONFIG:Release>>:-O1>)
  # g++ spends a twentieth of its time collecting garbage, which few files need: it may use 400 MB before it starts.
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:--param=ggc-min-heapsize=400000>)
  voxgrad_use_internals(${target})
  voxgrad_warnings(${target})
  if(NOT name STREQUAL core)  # which is compiled for OpenMP
    voxgrad_precompile(${target} library)
  endif()
  if(VOXGRAD_INSTALL)
    install(TARGETS ${target} EXPORT voxgrad)
    install(DIRECTORY include/ TYPE INCLUDE)
  endif()
endfunction()

# voxgrad_program(name sources...): a program that sees only what users see.
function(voxgrad_program name)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE voxgrad::voxgrad)
  voxgrad_warnings(${name})
endfunction()
