if(NOT VOXGRAD_BUILD_EXAMPLES)
  return()
endif()

add_subdirectory(walkthroughs)
add_subdirectory(workshop)

# Each file here is a whole program.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  voxgrad_program(${name} ${source})
endforeach()

# `make demo` builds this one. It links only the parts that it uses, so that the first build of a new clone is short.
set_target_properties(toy_segmentation PROPERTIES LINK_LIBRARIES "")
target_include_directories(toy_segmentation PRIVATE $<TARGET_PROPERTY:voxgrad,INTERFACE_INCLUDE_DIRECTORIES>)
target_link_libraries(toy_segmentation PRIVATE voxgrad_layers voxgrad_optim voxgrad_figures voxgrad_phantoms PNG::PNG)
