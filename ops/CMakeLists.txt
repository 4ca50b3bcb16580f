voxgrad_library(ops USES core)
