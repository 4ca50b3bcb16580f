# Programs that were written against release 0.1.0, and that every later release must build and run unchanged.
# Never edit one to make it pass. Each returns 0 if all its results are as they were.
foreach(name tensors_and_ops training files_and_kernels)
  voxgrad_program(frozen_${name} ${name}.cpp)
  target_compile_options(frozen_${name} PRIVATE -O0)
  add_test(NAME frozen.${name} COMMAND frozen_${name})
endforeach()
