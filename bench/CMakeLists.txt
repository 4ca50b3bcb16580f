add_library(fma_peak OBJECT fma_peak.cpp)
target_include_directories(fma_peak PRIVATE .)
target_link_libraries(fma_peak PRIVATE voxgrad::voxgrad)
target_compile_options(fma_peak PRIVATE -O3)
voxgrad_use_highway(fma_peak)
voxgrad_warnings(fma_peak)

# The programs that compare.py runs. Their time is spent in the library.
add_custom_target(benchmarks)
foreach(name measure network single_ops)
  voxgrad_program(${name} ${name}.cpp)
  target_link_libraries(${name} PRIVATE fma_peak)
  target_compile_options(${name} PRIVATE -O0)
  add_dependencies(benchmarks ${name})
endforeach()

voxgrad_program(checkpointing checkpointing.cpp)
voxgrad_program(patches patches.cpp)
voxgrad_program(gradients gradients.cpp)
