voxgrad_library(voxseg USES layers optim data)
target_include_directories(voxgrad_voxseg PRIVATE ${PROJECT_SOURCE_DIR}/io/internal ${PROJECT_SOURCE_DIR}/data/internal)
target_link_libraries(voxgrad_voxseg PRIVATE $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)

# Only these files loop over voxels.
set(voxel_loops dataset/label_map dataset/phantoms metrics/dice metrics/mask_pair metrics/hausdorff metrics/surface
  plan/normalization plan/survey predict/class_map train/step/augmentation)
list(TRANSFORM voxel_loops REPLACE ".+" "src/\\0.cpp")
voxgrad_optimise_loops(${voxel_loops})

# All that the demo needs of this library.
voxgrad_split_off(voxgrad_voxseg voxgrad_phantoms "/(phantoms|dice)\\.cpp$")
voxgrad_compile_by_folder(voxgrad_voxseg)
