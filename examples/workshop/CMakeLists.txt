# A reader's own answers are compiled by the script `run`. These targets are for the tests, which run the checks of
# step N twice: on the solutions (workshop_N), and on the stub of step N over the solutions before it (workshop_stub_N).
function(voxgrad_workshop_program name check)
  add_executable(${name} ${check})
  target_include_directories(${name} PRIVATE ${ARGN} solutions .)
  target_compile_features(${name} PRIVATE cxx_std_20)
  target_compile_options(${name} PRIVATE -O0)
  voxgrad_warnings(${name})
endfunction()

file(GLOB checks CONFIGURE_DEPENDS checks/*.cpp)
foreach(check IN LISTS checks)
  cmake_path(GET check STEM name)
  string(SUBSTRING ${name} 0 1 step)
  voxgrad_workshop_program(workshop_${step} ${check})

  configure_file(stubs/${name}.hpp stub_${step}/${name}.hpp COPYONLY)
  voxgrad_workshop_program(workshop_stub_${step} ${check} ${CMAKE_CURRENT_BINARY_DIR}/stub_${step})
  target_compile_options(workshop_stub_${step} PRIVATE -Wno-unused-parameter)
  set_target_properties(workshop_stub_${step} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)  # clang-tidy reads a check once
endforeach()

# These two compute enough to need the optimiser.
target_compile_options(workshop_7 PRIVATE -O2)
target_compile_options(workshop_8 PRIVATE -O2)
