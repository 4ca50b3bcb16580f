# Everything the library is built on. The installed package reads this file too, with `voxgrad_linking_only` set,
# because a static library's users link its dependencies but never see their headers.

find_package(spdlog CONFIG REQUIRED)
find_package(fmt CONFIG REQUIRED)
find_package(hwy CONFIG REQUIRED)
find_package(OpenMP COMPONENTS CXX QUIET)

if(NOT voxgrad_linking_only)
  find_package(Eigen3 3.4 CONFIG REQUIRED)
  find_package(nlohmann_json CONFIG REQUIRED)
endif()
