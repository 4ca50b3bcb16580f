add_subdirectory(walkthroughs)
add_subdirectory(workshop)

# A reader's own copy of a lesson, which scripts/build-answer puts into this file.
set(answer ${CMAKE_CURRENT_BINARY_DIR}/answer.cpp)
set_source_files_properties(${answer} PROPERTIES GENERATED ON)
voxgrad_lesson(answer ${answer})
target_include_directories(answer PRIVATE walkthroughs)
target_compile_options(answer PRIVATE -Wno-error)
set_target_properties(answer PROPERTIES EXCLUDE_FROM_ALL ON EXPORT_COMPILE_COMMANDS OFF)

# Each file here is a whole program.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  voxgrad_program(${name} ${source})
endforeach()

# This one learns on the framework alone.
set_target_properties(first_network PROPERTIES LINK_LIBRARIES "voxgrad_layers;voxgrad_optim")
target_include_directories(first_network PRIVATE ${PROJECT_SOURCE_DIR}/include)

# `make demo` builds this one. It links only the parts that it uses, so that the first build of a new clone is short.
set_target_properties(toy_segmentation PROPERTIES LINK_LIBRARIES "voxgrad_layers;voxgrad_optim;voxgrad_figures")
target_include_directories(toy_segmentation PRIVATE ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/io/include)

if(TARGET voxgrad::mpi)
  voxgrad_program(data_parallel mpi/data_parallel.cpp)
  target_link_libraries(data_parallel PRIVATE voxgrad::mpi)
endif()
if(TARGET voxgrad::onnx)
  voxgrad_program(onnx_segment onnx/onnx_segment.cpp)
  target_link_libraries(onnx_segment PRIVATE voxgrad::onnx)
endif()
