voxgrad_library(io USES core)
target_include_directories(voxgrad_io PRIVATE internal)
