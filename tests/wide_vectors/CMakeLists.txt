# The convolution's tests again, with the 16 lanes and 32 registers of AVX-512, on any processor. The SIMD files whose
# blocking depends on those are compiled against the stand-in for Highway in hwy/. The linker prefers these objects to
# the library's own, and everything else in the library then plans for 16 lanes.
set(conv ${PROJECT_SOURCE_DIR}/core/src/kernels/conv)
add_library(wide_kernels OBJECT ${conv}/gemm/microkernel.cpp ${conv}/winograd/transforms.cpp ${conv}/gemm/stencil.cpp
  ${conv}/thin/products.cpp)
target_include_directories(wide_kernels PRIVATE . ${PROJECT_SOURCE_DIR}/core/src)
target_link_libraries(wide_kernels PRIVATE voxgrad_core)
target_compile_options(wide_kernels PRIVATE -O1 -Wno-psabi)
set_target_properties(wide_kernels PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
voxgrad_use_internals(wide_kernels)
voxgrad_warnings(wide_kernels)

set(tests ${PROJECT_SOURCE_DIR}/tests/core/kernels/conv)
add_executable(wide_vectors_tests lanes.cpp ${tests}/algorithms_test.cpp ${tests}/schemes_test.cpp
  ${tests}/two_axes_test.cpp)
target_link_libraries(wide_vectors_tests PRIVATE wide_kernels test_support GTest::gtest_main spdlog::spdlog Eigen3::Eigen)
target_include_directories(wide_vectors_tests PRIVATE ${PROJECT_SOURCE_DIR}/core/src)
target_compile_definitions(wide_vectors_tests PRIVATE VOXGRAD_EMULATED_LANES)
target_compile_options(wide_vectors_tests PRIVATE -O0 -Wno-unused-result)
voxgrad_use_internals(wide_vectors_tests)
voxgrad_warnings(wide_vectors_tests)
voxgrad_precompile(wide_vectors_tests tests)
gtest_discover_tests(wide_vectors_tests DISCOVERY_MODE PRE_TEST TEST_PREFIX wide_vectors.)
