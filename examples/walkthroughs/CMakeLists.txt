# 03_convolution.cpp makes walkthrough_3, and solutions/03_convolution.cpp makes solution_3.
add_custom_target(walkthroughs)
file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
foreach(source IN LISTS sources)
  string(REGEX MATCH "[1-9][0-9]*" number ${source})
  voxgrad_program(walkthrough_${number} ${source})
  voxgrad_program(solution_${number} solutions/${source})
  # The time is spent in the library, and a reader who edits a program wants it rebuilt quickly.
  target_compile_options(walkthrough_${number} PRIVATE -O0)
  target_compile_options(solution_${number} PRIVATE -O0)
  add_dependencies(walkthroughs walkthrough_${number})
endforeach()
