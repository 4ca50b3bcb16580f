voxgrad_library(optim USES core)
voxgrad_compile_by_folder(voxgrad_optim)
