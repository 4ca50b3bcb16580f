voxgrad_library(ops USES core)
target_include_directories(voxgrad_ops PRIVATE internal)
voxgrad_compile_by_folder(voxgrad_ops)
