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

# Unoptimised SIMD is a hundred times slower, so the kernels are optimised in debug builds too.
file(GLOB_RECURSE kernel_sources CONFIGURE_DEPENDS src/kernels/*.cpp)
set_source_files_properties(${kernel_sources} PROPERTIES COMPILE_OPTIONS "${voxgrad_optimise}")
# A square root that has to set errno cannot be vectorised.
set_property(SOURCE src/kernels/optimizer.cpp APPEND PROPERTY COMPILE_OPTIONS -fno-math-errno)
