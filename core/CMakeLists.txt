voxgrad_library(core)
voxgrad_use_highway(voxgrad_core)
target_link_libraries(voxgrad_core PRIVATE spdlog::spdlog $<BUILD_INTERFACE:Eigen3::Eigen>)
# Eigen's own threading would make results depend on the thread count.
target_compile_definitions(voxgrad_core PRIVATE EIGEN_DONT_PARALLELIZE)
# A user's Eigen may be another version, unoptimised or for other vectors. Under one name, the linker would mix the two.
target_compile_definitions(voxgrad_core PRIVATE Eigen=voxgrad_eigen)
if(OpenMP_CXX_FOUND)
  target_link_libraries(voxgrad_core PRIVATE OpenMP::OpenMP_CXX)
endif()

voxgrad_precompile(voxgrad_core core)

# Unoptimised SIMD is a hundred times slower, so the kernels are optimised in debug builds too. A square root that has
# to set errno cannot be vectorised.
voxgrad_split_off(voxgrad_core voxgrad_kernels "/core/src/kernels/")
target_link_libraries(voxgrad_kernels PRIVATE Eigen3::Eigen hwy::hwy)  # so that their warnings stay hidden
target_compile_options(voxgrad_kernels PRIVATE ${voxgrad_optimise} -fno-math-errno)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  # The kernels gain from what -O3 does to loops. Its eager inlining only lengthens the build, so that is as with -O2,
  # and so does vectorising the last few turns of a loop.
  target_compile_options(voxgrad_kernels PRIVATE --param=early-inlining-insns=6 --param=max-inline-insns-auto=15
    --param=max-inline-insns-single=70 --param=inline-min-speedup=30 --param=vect-epilogues-nomask=0)
endif()
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(intrinsics <immintrin.h>)  # Highway includes it, and it takes longer to parse than all the rest
  # With its generic tuning, g++ loads a voxel again for each multiply-add that uses it. It need not spend time on the
  # order of instructions, which these processors choose for themselves.
  target_compile_options(voxgrad_kernels PRIVATE -mtune=skylake-avx512 $<$<CXX_COMPILER_ID:GNU>:-fno-schedule-insns2>)
endif()
voxgrad_precompile(voxgrad_kernels kernels ${intrinsics})
# A user's spdlog may bring a copy of fmt of its own, which must not meet the library's in one translation unit.
set_source_files_properties(src/runtime/logging.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON SKIP_UNITY_BUILD_INCLUSION ON)
voxgrad_compile_by_folder(voxgrad_core)
voxgrad_compile_by_folder(voxgrad_kernels)
