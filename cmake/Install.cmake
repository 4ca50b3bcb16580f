# The package that find_package(voxgrad) finds.
include(CMakePackageConfigHelpers)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/voxgrad)

install(TARGETS voxgrad EXPORT voxgrad)
install(DIRECTORY include/ TYPE INCLUDE)
install(EXPORT voxgrad NAMESPACE voxgrad:: FILE voxgradTargets.cmake DESTINATION ${package_dir})

write_basic_package_version_file(voxgradConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/voxgradConfig.cmake cmake/Dependencies.cmake ${PROJECT_BINARY_DIR}/voxgradConfigVersion.cmake
        DESTINATION ${package_dir})
