# The target `fuzz` runs each parser under libFuzzer for VOXGRAD_FUZZ_SECONDS. The tests run each for a moment.
set(VOXGRAD_FUZZ_SECONDS 600 CACHE STRING "How long the fuzz target runs each parser")
set(root ${PROJECT_SOURCE_DIR})

add_executable(fuzz_parsers parsers.cpp)
target_include_directories(fuzz_parsers PRIVATE ${root}/io/src ${root}/io/internal ${root}/data/internal ${root}/voxseg/src)
target_link_libraries(fuzz_parsers PRIVATE test_support)
target_link_options(fuzz_parsers PRIVATE -fsanitize=fuzzer)
voxgrad_use_internals(fuzz_parsers)
voxgrad_warnings(fuzz_parsers)
set(targets safetensors npy npz nifti table csv plan)
if(TARGET voxgrad::onnx)
  list(APPEND targets onnx)
  target_link_libraries(fuzz_parsers PRIVATE voxgrad::onnx)
  target_compile_definitions(fuzz_parsers PRIVATE FUZZ_ONNX)
endif()
if(TARGET voxgrad::itk)
  list(APPEND targets nrrd metaimage tiff dicom)
  target_sources(fuzz_parsers PRIVATE scans.cpp ../bridges/itk/known_leaks.cpp)
  target_include_directories(fuzz_parsers PRIVATE ${root}/bridges/itk/src)
  target_link_libraries(fuzz_parsers PRIVATE voxgrad::itk)
  target_compile_definitions(fuzz_parsers PRIVATE FUZZ_ITK)
endif()
if(NOT VOXGRAD_SANITIZE OR VOXGRAD_SANITIZE STREQUAL thread OR NOT CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  set_target_properties(fuzz_parsers PROPERTIES EXCLUDE_FROM_ALL ON)  # it only tells clang-tidy how the file compiles
  return()
endif()

# libFuzzer steers by the branches that these files take.
set(parsers core/src/connection_table
  io/src/bytes/elements io/src/bytes/input_file io/src/checkpoints/checkpoint
  io/src/formats/nifti/header io/src/formats/nifti/read io/src/geometry/quaternion io/src/formats/npy
  io/src/formats/safetensors data/src/text/csv_table
  voxseg/src/plan/plan data/src/folders/segment_labels data/src/text/json data/src/text/text)
list(TRANSFORM parsers REPLACE ".+" "${root}/\\0.cpp")
foreach(source IN LISTS parsers)
  if(NOT EXISTS ${source})  # CMake would set its properties without a word
    message(FATAL_ERROR "${source} has moved, so the fuzzer would not see its branches")
  endif()
endforeach()
set_property(SOURCE ${parsers} TARGET_DIRECTORY voxgrad_core voxgrad_io voxgrad_data voxgrad_voxseg
  APPEND PROPERTY COMPILE_OPTIONS -fsanitize=fuzzer-no-link)
set_property(SOURCE ${parsers} TARGET_DIRECTORY voxgrad_core voxgrad_io voxgrad_data voxgrad_voxseg
  PROPERTY SKIP_PRECOMPILE_HEADERS ON)

foreach(bridge voxgrad_itk voxgrad_onnx)
  if(TARGET ${bridge})
    target_compile_options(${bridge} PRIVATE -fsanitize=fuzzer-no-link)
    set_target_properties(${bridge} PROPERTIES DISABLE_PRECOMPILE_HEADERS ON)
  endif()
endforeach()

add_custom_target(fuzz)
foreach(parser IN LISTS targets)
  file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/corpus/${parser})
  set(command fuzz_parsers --target=${parser} corpus/${parser} -print_funcs=0)
  add_test(NAME fuzz.${parser} COMMAND ${command} -seed=1 -runs=200)
  add_custom_target(fuzz_${parser} COMMAND ${command} -max_total_time=${VOXGRAD_FUZZ_SECONDS} -timeout=10)
  add_dependencies(fuzz fuzz_${parser})
endforeach()
