# A user's project. `routes` copies it out of the checkout, and builds it on voxgrad by each route.
cmake_minimum_required(VERSION 3.22)
project(user CXX)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

find_package(spdlog CONFIG REQUIRED)
find_package(Eigen3 CONFIG REQUIRED)

if(FROM_GIT)
  include(FetchContent)
  FetchContent_Declare(voxgrad GIT_REPOSITORY ${FROM_GIT} GIT_TAG origin/HEAD)
  FetchContent_MakeAvailable(voxgrad)
elseif(FROM_FOLDER)
  add_subdirectory(${FROM_FOLDER} voxgrad)
else()
  find_package(voxgrad CONFIG REQUIRED)
endif()

add_executable(train train.cpp)
target_link_libraries(train PRIVATE voxgrad::voxgrad)

add_library(plugin SHARED plugin.cpp)
target_link_libraries(plugin PRIVATE voxgrad::voxgrad)
add_executable(host host.cpp)
target_link_libraries(host PRIVATE plugin)

add_executable(neighbours neighbours.cpp)
target_link_libraries(neighbours PRIVATE voxgrad::voxgrad spdlog::spdlog Eigen3::Eigen)
target_compile_options(neighbours PRIVATE -march=native)
