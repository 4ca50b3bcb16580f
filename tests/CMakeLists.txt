find_package(GTest CONFIG REQUIRED)
include(GoogleTest)

# One program for each folder here: tests/ops/*.cpp make ops_tests.
file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */*_test.cpp)
list(TRANSFORM sources REPLACE "/.*" "" OUTPUT_VARIABLE folders)
list(REMOVE_DUPLICATES folders)
if(NOT VOXGRAD_BUILD_EXAMPLES)
  list(REMOVE_ITEM folders docs)  # the pages quote what the examples print
endif()
set(docs_properties PROPERTIES FIXTURES_REQUIRED printed)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)
add_library(test_support STATIC ${support_sources})
target_include_directories(test_support PUBLIC .)
target_link_libraries(test_support PUBLIC voxgrad::voxgrad GTest::gtest)
target_compile_definitions(test_support PUBLIC VOXGRAD_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
voxgrad_use_highway(test_support)
voxgrad_warnings(test_support)

foreach(folder IN LISTS folders)
  file(GLOB folder_sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_executable(${folder}_tests ${folder_sources})
  target_link_libraries(${folder}_tests PRIVATE test_support GTest::gtest_main spdlog::spdlog Eigen3::Eigen)
  # The time is spent in the library; optimising the tests themselves would only slow the build.
  target_compile_options(${folder}_tests PRIVATE -O0)
  voxgrad_use_internals(${folder}_tests)
  voxgrad_warnings(${folder}_tests)
  gtest_discover_tests(${folder}_tests DISCOVERY_MODE PRE_TEST TEST_PREFIX ${folder}. ${${folder}_properties})
endforeach()

if(TARGET docs_tests)
  include(docs/Programs.cmake)
endif()

if(TARGET voxgrad::mpi)
  add_subdirectory(mpi)
endif()

target_include_directories(segment_tests PRIVATE ${PROJECT_SOURCE_DIR}/segment/src)
if(TARGET voxseg)
  add_test(NAME segment.voxseg COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/segment/voxseg.sh $<TARGET_FILE:voxseg>)
endif()

# These examples take seconds, and fail if they have not learned.
if(VOXGRAD_BUILD_EXAMPLES)
  foreach(name connection_tables custom_op denoising_autoencoder kernel_core shape_classifier)
    add_test(NAME examples.${name} COMMAND ${name})
  endforeach()
  add_test(NAME examples.first_network COMMAND first_network)
  set_tests_properties(examples.first_network PROPERTIES PASS_REGULAR_EXPRESSION "loss 0\\.[012][0-9]*\n$")
endif()

# Never built. It only tells clang-tidy how the fuzzers' source compiles.
add_library(fuzz_source OBJECT EXCLUDE_FROM_ALL fuzz/parsers.cpp)
target_include_directories(fuzz_source PRIVATE ${PROJECT_SOURCE_DIR}/segment/src ${PROJECT_SOURCE_DIR}/io/internal
  ${PROJECT_SOURCE_DIR}/io/src)
target_link_libraries(fuzz_source PRIVATE test_support)
voxgrad_use_internals(fuzz_source)
