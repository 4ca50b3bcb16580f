voxgrad_program(measure measure.cpp fma_peak.cpp)
target_include_directories(measure PRIVATE .)
voxgrad_use_highway(measure)
set_source_files_properties(fma_peak.cpp PROPERTIES COMPILE_OPTIONS -O3)

voxgrad_program(checkpointing checkpointing.cpp)
voxgrad_program(patches patches.cpp)
voxgrad_program(gradients gradients.cpp)
