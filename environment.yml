# All that voxgrad needs, from conda-forge, for a user without root and for macOS. See docs/install.md.
name: voxgrad
channels:
  - conda-forge
  - nodefaults
dependencies:
  - c-compiler
  - cxx-compiler
  - cmake
  - make
  # The framework
  - eigen
  - fmt
  - libhwy
  - spdlog>=1.15  # an older one brings an fmt of its own
  # Files, figures and voxseg
  - cli11
  - font-ttf-dejavu-sans-mono  # which holds DejaVuSans.ttf
  - freetype
  - libpng
  - minizip=4.0  # a package of 4.2 overwrites the files of gtest
  - nlohmann_json
  - zlib
  # The tests, and voxgrad::mpi
  - gtest
  - openmpi
