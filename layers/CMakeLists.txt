voxgrad_library(layers USES ops)
