voxgrad_library(data USES ops io)
target_link_libraries(voxgrad_data PRIVATE $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)

# Only these files loop over voxels.
set(voxel_loops folders/scan_reading inference/blend inference/connected_components transforms/intensity
  voxels/affine voxels/label_index voxels/resize voxels/smooth voxels/statistics voxels/warp)
list(TRANSFORM voxel_loops REPLACE ".+" "src/\\0.cpp")
voxgrad_optimise_loops(${voxel_loops})
voxgrad_compile_by_folder(voxgrad_data)
