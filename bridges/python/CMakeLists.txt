# The Python package's extension modules, and its copy of voxseg. pip runs this file: see pyproject.toml.
cmake_minimum_required(VERSION 3.22)
project(voxgrad_python LANGUAGES C CXX)
cmake_path(SET repository NORMALIZE ${PROJECT_SOURCE_DIR}/../..)

if(VOXGRAD_PREFIX)  # where a build of this same source is installed, so that the library need not be compiled again
  find_package(voxgrad CONFIG REQUIRED PATHS ${VOXGRAD_PREFIX} NO_DEFAULT_PATH)
  set(voxseg ${VOXGRAD_PREFIX}/bin/voxseg)
else()
  option(VOXGRAD_ITK "Give voxseg the formats that ITK reads" OFF)
  option(VOXGRAD_MPI "Let voxseg train under mpirun" OFF)
  set(VOXGRAD_INSTALL ON)  # which builds voxseg. Only the component `python` goes into the wheel
  add_subdirectory(${repository} voxgrad)
  set(voxseg $<TARGET_FILE:voxseg>)
endif()
install(PROGRAMS ${voxseg} DESTINATION ${SKBUILD_SCRIPTS_DIR}/ COMPONENT python)

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
find_package(nanobind CONFIG REQUIRED)

# There are two modules, so that `_kernels` is never loaded before PyTorch is: see voxgrad/torch/__init__.py. Each
# keeps its copy of the library to itself.
foreach(name kernels models)
  nanobind_add_module(_${name} STABLE_ABI NB_DOMAIN voxgrad NB_SUPPRESS_WARNINGS src/${name}.cpp)
  target_link_libraries(_${name} PRIVATE voxgrad::voxgrad)
  target_link_options(_${name} PRIVATE $<$<PLATFORM_ID:Linux>:LINKER:--exclude-libs,ALL,--as-needed>)
  target_include_directories(_${name} PRIVATE ${repository}/core/internal)
  target_compile_options(_${name} PRIVATE -Wall -Wextra -Wshadow)
  install(TARGETS _${name} LIBRARY DESTINATION voxgrad COMPONENT python)
endforeach()
if(TARGET voxgrad::onnx)
  target_link_libraries(_models PRIVATE voxgrad::onnx)
  target_compile_definitions(_models PRIVATE VOXGRAD_WITH_ONNX)
endif()

# The licences of what a wheel holds: the libraries that are compiled in or bundled, and the font of the figures.
foreach(package fonts-dejavu-core libbrotli1 libcli11-dev libeigen3-dev libfmt-dev libfreetype6 libgomp1 libhwy-dev
    libminizip-dev libonnx-dev libpng-dev libprotobuf-dev libspdlog-dev nlohmann-json3-dev)
  install(FILES /usr/share/doc/${package}/copyright DESTINATION voxgrad/licenses RENAME ${package} COMPONENT python OPTIONAL)
endforeach()
file(GLOB licence ${nanobind_DIR}/../../nanobind-*.dist-info/licenses/LICENSE)
install(FILES ${licence} DESTINATION voxgrad/licenses RENAME nanobind COMPONENT python)
