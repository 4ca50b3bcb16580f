# The loops that lesson 13 times are optimised as an ordinary program's would be.
add_library(lesson_loops STATIC speed/loops.cpp)
target_compile_options(lesson_loops PRIVATE -O2)
target_compile_features(lesson_loops PRIVATE cxx_std_20)
voxgrad_warnings(lesson_loops)

# The time is spent in the library, and a reader who edits a program wants it rebuilt quickly.
function(voxgrad_lesson name source)
  voxgrad_program(${name} ${source})
  target_link_libraries(${name} PRIVATE lesson_loops)
  target_compile_options(${name} PRIVATE -O0)
  voxgrad_precompile(${name} lessons <iostream> <voxgrad/voxgrad.hpp>)
endfunction()

# 04_convolution.cpp makes walkthrough_4, and solutions/04_convolution.cpp makes solution_4.
add_custom_target(walkthroughs)
file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
foreach(source IN LISTS sources)
  string(REGEX MATCH "[1-9][0-9]*" number ${source})
  voxgrad_lesson(walkthrough_${number} ${source})
  voxgrad_lesson(solution_${number} solutions/${source})
  add_dependencies(walkthroughs walkthrough_${number})
endforeach()

voxgrad_lesson(animation_numbers ${PROJECT_SOURCE_DIR}/docs/animations/numbers.cpp)
