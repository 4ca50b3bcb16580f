voxgrad_library(ops USES core)
voxgrad_optimise_loops(src/labels/dice.cpp src/labels/make_phantoms.cpp)
voxgrad_compile_by_folder(voxgrad_ops)
