# These programs run as several ranks. The settings let Open MPI run as root and on fewer processors than ranks, and
# keep it to this machine's shared memory.
set(environment
  OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
  OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
  OMPI_MCA_hwloc_base_binding_policy=none OMPI_MCA_plm=isolated OMPI_MCA_oob_tcp_if_include=127.0.0.0/8
  OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_btl_vader_single_copy_mechanism=none
  ASAN_OPTIONS=detect_leaks=0)  # Open MPI does not free all that it allocates

# voxgrad_mpi_test(name ranks command...)
function(voxgrad_mpi_test name ranks)
  add_test(NAME mpi.${name} COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} ${ranks} ${ARGN})
  set_tests_properties(mpi.${name} PROPERTIES ENVIRONMENT "${environment}" PROCESSORS 2 TIMEOUT 300)
endfunction()

add_executable(mpi_tests ranks.cpp)
target_link_libraries(mpi_tests PRIVATE voxgrad::mpi test_support GTest::gtest_main)
target_compile_options(mpi_tests PRIVATE -O0)
voxgrad_warnings(mpi_tests)
add_test(NAME mpi.no_launcher COMMAND mpi_tests)
voxgrad_mpi_test(two_ranks 2 $<TARGET_FILE:mpi_tests>)
voxgrad_mpi_test(three_ranks 3 $<TARGET_FILE:mpi_tests>)

voxgrad_program(mpi_failing_rank failing_rank.cpp)
target_link_libraries(mpi_failing_rank PRIVATE voxgrad::mpi)
voxgrad_mpi_test(a_failing_rank_ends_the_job 2 $<TARGET_FILE:mpi_failing_rank>)
set_tests_properties(mpi.a_failing_rank_ends_the_job PROPERTIES PASS_REGULAR_EXPRESSION
  "a bad scan.*because rank 1 has ended;because rank 1 has ended.*a bad scan")

# A launcher's variables that do not fit the world: one that says "alone", and one that belongs to another MPI.
add_test(NAME mpi.a_launcher_of_one_rank COMMAND mpi_tests)
set_tests_properties(mpi.a_launcher_of_one_rank PROPERTIES ENVIRONMENT "PMI_SIZE=1;OMPI_MCA_ess=no_such_component")
add_test(NAME mpi.a_foreign_launcher COMMAND mpi_failing_rank)
set_tests_properties(mpi.a_foreign_launcher PROPERTIES TIMEOUT 300 PASS_REGULAR_EXPRESSION "PMI_SIZE=4, but.* 1 rank"
  ENVIRONMENT "${environment};PMI_SIZE=4;OMPI_MCA_ess_singleton_isolated=1")

voxgrad_program(mpi_own_init own_init.cpp)
target_link_libraries(mpi_own_init PRIVATE voxgrad::mpi MPI::MPI_C)
target_compile_definitions(mpi_own_init PRIVATE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
voxgrad_mpi_test(threads 2 $<TARGET_FILE:mpi_own_init>)

if(TARGET data_parallel)
  voxgrad_mpi_test(example 2 $<TARGET_FILE:data_parallel> 30)
  set_tests_properties(mpi.example PROPERTIES PASS_REGULAR_EXPRESSION "last loss 0\\.[01]")
endif()

if(TARGET voxseg)
  add_test(NAME mpi.voxseg COMMAND ${PROJECT_SOURCE_DIR}/tests/voxseg/cli.sh $<TARGET_FILE:voxseg>
           ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} 2)
  set_tests_properties(mpi.voxseg PROPERTIES ENVIRONMENT "${environment}" PROCESSORS 2 TIMEOUT 300)
endif()
