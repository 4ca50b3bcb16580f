voxgrad_library(segment USES layers optim io)
target_include_directories(voxgrad_segment PRIVATE ${PROJECT_SOURCE_DIR}/io/internal)
target_link_libraries(voxgrad_segment PRIVATE $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)

# Only these files loop over voxels. Optimising the others fully would double the time to build, and save none.
target_compile_options(voxgrad_segment PRIVATE $<$<CONFIG:Release>:-O1>)
set(voxel_loops dataset/phantoms metrics/dice metrics/hausdorff plan/normalization predict/sliding_window
  train/augmentation voxels/label_map voxels/resample voxels/statistics voxels/warp)
list(TRANSFORM voxel_loops REPLACE ".+" "src/\\0.cpp")
set_source_files_properties(${voxel_loops} PROPERTIES COMPILE_OPTIONS "${voxgrad_optimise}")
