voxgrad_library(optim USES core)
