set(voxgrad_linking_only TRUE)
set(VOXGRAD_FRAMEWORK_ONLY @VOXGRAD_FRAMEWORK_ONLY@)
include(${CMAKE_CURRENT_LIST_DIR}/Dependencies.cmake)
unset(voxgrad_linking_only)
include(${CMAKE_CURRENT_LIST_DIR}/voxgradTargets.cmake)

# find_package(voxgrad COMPONENTS mpi) insists on voxgrad::mpi, which is there if MPI was when voxgrad was built.
# The components itk and onnx work in the same way.
foreach(voxgrad_part IN LISTS voxgrad_FIND_COMPONENTS)
  if(TARGET voxgrad::${voxgrad_part})
    set(voxgrad_${voxgrad_part}_FOUND TRUE)
  elseif(voxgrad_FIND_REQUIRED_${voxgrad_part})
    set(voxgrad_FOUND FALSE)
    set(voxgrad_NOT_FOUND_MESSAGE "this voxgrad was built without voxgrad::${voxgrad_part}")
  endif()
endforeach()
