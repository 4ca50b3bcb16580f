# Built by `make test-playground` alone. The test writes the programs that the page shows into this folder.
file(GLOB shown CONFIGURE_DEPENDS ${CMAKE_CURRENT_BINARY_DIR}/programs/*.cpp)
add_library(playground_framework INTERFACE)
target_include_directories(playground_framework INTERFACE ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(playground_framework INTERFACE voxgrad_layers voxgrad_optim)

add_custom_target(playground_programs)
foreach(source IN LISTS shown)
  cmake_path(GET source STEM name)
  add_executable(shown_${name} EXCLUDE_FROM_ALL ${source})
  target_link_libraries(shown_${name} PRIVATE playground_framework fmt::fmt)
  target_compile_options(shown_${name} PRIVATE -O0)
  voxgrad_warnings(shown_${name})
  if(NOT name STREQUAL default)  # which shows that a program includes what it needs
    voxgrad_precompile(shown_${name} playground <iostream> <voxgrad/voxgrad.hpp>)
  endif()
  add_dependencies(playground_programs shown_${name})
endforeach()

# Never built. It only tells clang-tidy how the engine compiles, but for the files that need Emscripten.
file(GLOB engine CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/playground/engine/*.cpp)
add_library(playground_sources OBJECT EXCLUDE_FROM_ALL ${engine})
target_link_libraries(playground_sources PRIVATE playground_framework)
