# The package that find_package(voxgrad) finds.
include(CMakePackageConfigHelpers)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/voxgrad)

install(TARGETS voxgrad EXPORT voxgrad)
install(DIRECTORY include/ TYPE INCLUDE)
install(FILES scripts/voxgrad_gdb.py DESTINATION ${CMAKE_INSTALL_DATADIR}/voxgrad OPTIONAL)
install(EXPORT voxgrad NAMESPACE voxgrad:: FILE voxgradTargets.cmake DESTINATION ${package_dir})

write_basic_package_version_file(voxgradConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
configure_file(cmake/voxgradConfig.cmake voxgradConfig.cmake @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/voxgradConfig.cmake cmake/Dependencies.cmake ${PROJECT_BINARY_DIR}/voxgradConfigVersion.cmake
        DESTINATION ${package_dir})
