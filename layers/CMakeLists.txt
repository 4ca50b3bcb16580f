voxgrad_library(layers USES ops)
voxgrad_compile_by_folder(voxgrad_layers)
