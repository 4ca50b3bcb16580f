# Built by `make test-explorer` alone, since that test needs Python and Chromium.
add_executable(explorer_cases EXCLUDE_FROM_ALL cases.cpp)
target_link_libraries(explorer_cases PRIVATE voxgrad::voxgrad nlohmann_json::nlohmann_json)
target_compile_options(explorer_cases PRIVATE -O0)
voxgrad_warnings(explorer_cases)
