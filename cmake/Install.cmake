# The package that find_package(voxgrad) finds.
include(CMakePackageConfigHelpers)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/voxgrad)

install(TARGETS voxgrad EXPORT voxgrad)
install(DIRECTORY include/ TYPE INCLUDE)
install(EXPORT voxgrad NAMESPACE voxgrad:: FILE voxgradTargets.cmake DESTINATION ${package_dir})

write_basic_package_version_file(voxgradConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/voxgradConfig.cmake cmake/Dependencies.cmake ${PROJECT_BINARY_DIR}/voxgradConfigVersion.cmake
        DESTINATION ${package_dir})

# The font that is built into the library must be passed on with its licence.
find_file(VOXGRAD_FONT_LICENSE copyright PATHS /usr/share/doc/fonts-dejavu-core NO_DEFAULT_PATH)
if(VOXGRAD_FONT_LICENSE)
  install(FILES ${VOXGRAD_FONT_LICENSE} TYPE DOC RENAME font-license)
endif()
