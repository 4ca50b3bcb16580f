# The demo and the lessons build without these, so a missing one fails the tests and not the build.
foreach(package GTest CLI11)
  find_package(${package} CONFIG QUIET)
  if(NOT ${package}_FOUND)
    add_test(NAME the_tests_need_${package}_which_was_not_found COMMAND ${CMAKE_COMMAND} -E false)
    return()
  endif()
endforeach()
include(GoogleTest)

# One program for each folder here: tests/ops/*.cpp make ops_tests.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *_test.cpp)
list(TRANSFORM sources REPLACE "/.*" "" OUTPUT_VARIABLE folders)
list(REMOVE_DUPLICATES folders)
if(NOT VOXGRAD_BUILD_EXAMPLES)
  list(REMOVE_ITEM folders docs)  # the pages quote what the examples print
endif()
set(docs_properties PROPERTIES FIXTURES_REQUIRED printed)
set(core_properties PROPERTIES ENVIRONMENT ASAN_OPTIONS=allocator_may_return_null=1)  # one test asks for too much

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)
add_library(test_support STATIC ${support_sources})
target_include_directories(test_support PUBLIC .)
target_link_libraries(test_support PUBLIC voxgrad::voxgrad GTest::gtest PRIVATE spdlog::spdlog)
target_compile_definitions(test_support PUBLIC VOXGRAD_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
voxgrad_use_highway(test_support)
voxgrad_warnings(test_support)

foreach(folder IN LISTS folders)
  file(GLOB_RECURSE folder_sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_executable(${folder}_tests ${folder_sources})
  target_link_libraries(${folder}_tests PRIVATE test_support GTest::gtest_main spdlog::spdlog Eigen3::Eigen)
  # The time is spent in the library; optimising the tests themselves would only slow the build.
  target_compile_options(${folder}_tests PRIVATE -O0 -Wno-unused-result)  # many calls are only meant to throw
  voxgrad_use_internals(${folder}_tests)
  voxgrad_warnings(${folder}_tests)
  voxgrad_precompile(${folder}_tests tests <gtest/gtest.h>)
  gtest_discover_tests(${folder}_tests DISCOVERY_MODE PRE_TEST TEST_PREFIX ${folder}. ${${folder}_properties})
endforeach()

if(TARGET docs_tests)
  include(docs/Programs.cmake)
endif()

include(docs/Snippets.cmake)
add_subdirectory(frozen)

foreach(bridge mpi itk onnx)
  if(TARGET voxgrad::${bridge})
    add_subdirectory(bridges/${bridge})
  endif()
endforeach()

target_include_directories(core_tests PRIVATE ${PROJECT_SOURCE_DIR}/core/src)
if(NOT VOXGRAD_SANITIZE AND NOT BUILD_SHARED_LIBS)
  add_subdirectory(wide_vectors)
endif()

target_include_directories(data_tests PRIVATE ${PROJECT_SOURCE_DIR}/data/internal)
target_include_directories(voxseg_tests PRIVATE
  ${PROJECT_SOURCE_DIR}/io/internal ${PROJECT_SOURCE_DIR}/data/internal ${PROJECT_SOURCE_DIR}/voxseg/src)
if(TARGET voxseg)
  add_test(NAME voxseg.cli COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/voxseg/cli.sh $<TARGET_FILE:voxseg>)
endif()

add_test(NAME user.slips COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/user/slips ${CMAKE_CXX_COMPILER} ${PROJECT_SOURCE_DIR}/core/include)
voxgrad_program(debugged user/debugged.cpp)
target_compile_options(debugged PRIVATE -g -O0)
find_program(VOXGRAD_GDB gdb)
if(VOXGRAD_GDB AND NOT VOXGRAD_SANITIZE AND NOT CMAKE_CROSSCOMPILING)
  add_test(NAME user.gdb COMMAND ${VOXGRAD_GDB} -batch -iex "set debuginfod enabled off" -x ${PROJECT_SOURCE_DIR}/scripts/voxgrad_gdb.py
    -ex run -ex "frame function Net::forward" -ex "print y" $<TARGET_FILE:debugged>)
  set_tests_properties(user.gdb PROPERTIES
    PASS_REGULAR_EXPRESSION "return x \\+ y.*Tensor \\(3, 2\\) float32 .1, 4, 2, 5, 3, 6.")
endif()
if(VOXGRAD_INSTALL AND NOT VOXGRAD_SANITIZE AND NOT CMAKE_CROSSCOMPILING)
  add_test(NAME user.moved_prefix COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/user/routes moved ${PROJECT_BINARY_DIR})
  add_test(NAME user.subfolder COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/user/routes configure framework-configure)
  set_tests_properties(user.moved_prefix user.subfolder PROPERTIES ENVIRONMENT CXX=${CMAKE_CXX_COMPILER})
endif()

# These examples take seconds, and fail if they have not learned.
if(VOXGRAD_BUILD_EXAMPLES)
  foreach(name classifier clipped_gradients connection_tables custom_op kernel_core registration super_resolution wgan)
    add_test(NAME examples.${name} COMMAND ${name})
  endforeach()
  add_test(NAME examples.own_unet COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/data/own_unet.sh $<TARGET_FILE:own_unet> $<TARGET_FILE:voxseg>)
  add_test(NAME examples.diffusion COMMAND diffusion)
  add_test(NAME examples.first_network COMMAND first_network)
  set_tests_properties(examples.first_network PROPERTIES PASS_REGULAR_EXPRESSION "loss 0\\.[012][0-9]*\n$")
endif()

add_subdirectory(explorer)
add_subdirectory(playground)
add_subdirectory(fuzz)

# Never built. It only tells clang-tidy how the user's project compiles.
add_library(user_sources OBJECT EXCLUDE_FROM_ALL user/host.cpp user/neighbours.cpp user/plugin.cpp)
target_link_libraries(user_sources PRIVATE voxgrad::voxgrad spdlog::spdlog Eigen3::Eigen)
