# `cmake --build . --target fuzz` runs each parser for VOXGRAD_FUZZ_SECONDS under libFuzzer, ASan and UBSan.
# The program compiles the few sources that it needs for itself, so the rest of the build is not instrumented.
if(NOT CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  message(FATAL_ERROR "VOXGRAD_FUZZ needs libFuzzer, which comes with clang: set CMAKE_CXX_COMPILER=clang++")
endif()
set(VOXGRAD_FUZZ_SECONDS 600 CACHE STRING "How long the fuzz target runs each parser")

set(root ${PROJECT_SOURCE_DIR})
file(GLOB sources CONFIGURE_DEPENDS ${root}/core/src/*.cpp ${root}/io/src/*.cpp ${root}/io/src/nifti/*.cpp)
list(FILTER sources EXCLUDE REGEX "conv_geometry")  # it would bring in the convolution kernels
add_executable(fuzz_parsers parsers.cpp ../support/scratch_folder.cpp ${sources}
  ${root}/core/src/kernels/copy.cpp ${root}/core/src/kernels/draw.cpp
  ${root}/segment/src/json.cpp ${root}/segment/src/plan.cpp ${root}/segment/src/text.cpp)
target_include_directories(fuzz_parsers PRIVATE .. ${root}/core/src ${root}/io/src ${root}/io/internal ${root}/segment/src)
foreach(folder IN LISTS voxgrad_folders)
  target_include_directories(fuzz_parsers PRIVATE ${root}/${folder}/include)
endforeach()
target_link_libraries(fuzz_parsers PRIVATE spdlog::spdlog voxgrad::nifti_clib PNG::PNG nlohmann_json::nlohmann_json)
voxgrad_use_internals(fuzz_parsers)
voxgrad_warnings(fuzz_parsers)

set(sanitizers -fsanitize=fuzzer,address,undefined,float-cast-overflow -fno-sanitize-recover=all)
target_compile_features(fuzz_parsers PRIVATE cxx_std_20)
target_compile_definitions(fuzz_parsers PRIVATE VOXGRAD_SANITIZED)
target_compile_options(fuzz_parsers PRIVATE ${sanitizers} -O1 -gline-tables-only -UNDEBUG)
target_link_options(fuzz_parsers PRIVATE ${sanitizers})

add_custom_target(fuzz)
foreach(parser safetensors npy nifti table plan)
  file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/corpus/${parser})
  add_custom_target(fuzz_${parser} USES_TERMINAL
    COMMAND fuzz_parsers --target=${parser} corpus/${parser} -max_total_time=${VOXGRAD_FUZZ_SECONDS} -timeout=10
            -print_funcs=0)
  add_dependencies(fuzz fuzz_${parser})
endforeach()
