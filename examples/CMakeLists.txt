if(NOT VOXGRAD_BUILD_EXAMPLES)
  return()
endif()

add_subdirectory(walkthroughs)

# Each file here is a whole program.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  voxgrad_program(${name} ${source})
endforeach()
