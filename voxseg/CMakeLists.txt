voxgrad_library(voxseg USES layers optim data io)
target_link_libraries(voxgrad_voxseg PRIVATE $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
voxgrad_use_highway(voxgrad_voxseg)

# Only these files loop over voxels.
set(voxel_loops dataset/label_map metrics/mask_pair metrics/hausdorff metrics/surface
  plan/normalization plan/survey predict/class_choice train/step/augmentation)
list(TRANSFORM voxel_loops REPLACE ".+" "src/\\0.cpp")
voxgrad_optimise_loops(${voxel_loops})
voxgrad_compile_by_folder(voxgrad_voxseg)
