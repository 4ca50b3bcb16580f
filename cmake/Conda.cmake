# A compiler from conda brings a C library of its own, which the system's headers and libraries do not fit. So with such
# a compiler, libraries are looked for in its environment, and not in the system's folders.
cmake_path(GET CMAKE_CXX_COMPILER PARENT_PATH compiler_folder)
cmake_path(GET compiler_folder PARENT_PATH compiler_prefix)
if(EXISTS ${compiler_prefix}/conda-meta)
  list(APPEND CMAKE_PREFIX_PATH ${compiler_prefix})
  list(APPEND CMAKE_IGNORE_PREFIX_PATH / /usr /usr/local /opt/homebrew /opt/local)
  if(NOT CMAKE_AR)  # its binutils go by longer names, which the compiler's own wrappers know
    set(CMAKE_AR ${CMAKE_CXX_COMPILER_AR})
    set(CMAKE_RANLIB ${CMAKE_CXX_COMPILER_RANLIB})
  endif()
endif()
