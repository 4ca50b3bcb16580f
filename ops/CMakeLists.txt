voxgrad_library(ops USES core)
target_include_directories(voxgrad_ops PRIVATE internal)
