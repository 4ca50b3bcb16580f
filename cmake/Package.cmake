# `cpack` builds a .deb of what `cmake --install` installs.
set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The voxgrad maintainers")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION libdevel)
# The shared libraries that voxseg needs are worked out. These are what a user's program links against.
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS
  "libfmt-dev, libfreetype-dev, libhwy-dev, libminizip-dev, libpng-dev, libspdlog-dev, zlib1g-dev")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS  # for the bridges
  "libopenmpi-dev, libinsighttoolkit5-dev, libdeflate-dev, libtiff-dev, libonnx-dev, libprotobuf-dev")
include(CPack)
