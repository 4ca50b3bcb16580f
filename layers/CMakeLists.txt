voxgrad_library(layers USES ops)
target_include_directories(voxgrad_layers PRIVATE internal ${PROJECT_SOURCE_DIR}/ops/internal)
voxgrad_compile_by_folder(voxgrad_layers)
