set(voxgrad_linking_only TRUE)
include(${CMAKE_CURRENT_LIST_DIR}/Dependencies.cmake)
unset(voxgrad_linking_only)
include(${CMAKE_CURRENT_LIST_DIR}/voxgradTargets.cmake)
