find_package(CLI11 CONFIG REQUIRED)

voxgrad_program(voxseg console.cpp main.cpp train.cpp)
target_link_libraries(voxseg PRIVATE CLI11::CLI11)
target_compile_definitions(voxseg PRIVATE VOXSEG_VERSION="${PROJECT_VERSION}")
# Optimising the command-line parser takes longer than all the time it could ever save.
set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS -O0)
if(TARGET voxgrad::mpi)
  target_link_libraries(voxseg PRIVATE voxgrad::mpi)
  target_compile_definitions(voxseg PRIVATE VOXSEG_WITH_MPI)
endif()
if(TARGET voxgrad::itk)
  target_link_libraries(voxseg PRIVATE voxgrad::itk)
  target_compile_definitions(voxseg PRIVATE VOXSEG_WITH_ITK)
endif()

if(VOXGRAD_INSTALL)
  # A shared library is looked for relative to the program, so the prefix can be moved.
  file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
  set_target_properties(voxseg PROPERTIES INSTALL_RPATH "$<IF:$<PLATFORM_ID:Darwin>,@loader_path,$ORIGIN>/${bin_to_lib}")
  install(TARGETS voxseg)
endif()
