if(NOT MPI_C_FOUND)
  return()
endif()

# voxgrad::mpi is not a part of voxgrad::voxgrad, so that other programs neither link MPI nor need it.
voxgrad_library(mpi USES core)
add_library(voxgrad::mpi ALIAS voxgrad_mpi)
target_compile_definitions(voxgrad_mpi PRIVATE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
set_target_properties(voxgrad_mpi PROPERTIES DISABLE_PRECOMPILE_HEADERS ON)  # some MPIs add flags that those lack
# MPI's implementations are not binary compatible, so the installed package names the one that it was compiled for.
target_link_libraries(voxgrad_mpi
  PRIVATE $<BUILD_INTERFACE:MPI::MPI_C> "$<INSTALL_INTERFACE:${MPI_C_LIBRARIES}>"
  INTERFACE voxgrad)
