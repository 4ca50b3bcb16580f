# Programs that follow the docs of an earlier release, and so must keep working. One changes only by an upgrade step that
# CHANGELOG.md gives. Each returns 0 if all its results are as they were.
foreach(name tensors_and_ops training files_and_kernels)
  voxgrad_program(frozen_${name} ${name}.cpp)
  target_compile_options(frozen_${name} PRIVATE -O0)
  add_test(NAME frozen.${name} COMMAND frozen_${name})
endforeach()
