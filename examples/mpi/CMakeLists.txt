voxgrad_program(data_parallel data_parallel.cpp)
target_link_libraries(data_parallel PRIVATE voxgrad::mpi)
