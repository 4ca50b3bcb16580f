voxgrad_library(layers USES ops)
target_include_directories(voxgrad_layers PRIVATE ${PROJECT_SOURCE_DIR}/ops/internal)
