# What 'make playground' installs into the build folder. Debian's Emscripten and Highway are too old for it.
channels: [conda-forge, nodefaults]
dependencies:
  - cmake
  - emscripten=4.0.9
  - eigen=3.4
  - fmt=12.1
  - libhwy=1.4
  - ninja
  - spdlog=1.17
