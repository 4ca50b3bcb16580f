add_executable(onnx_tests attention.cpp blocks.cpp damage.cpp export.cpp hooks.cpp import.cpp ../../ops/cases.cpp)
target_include_directories(onnx_tests PRIVATE ${PROJECT_SOURCE_DIR}/bridges/onnx/src)
target_link_libraries(onnx_tests PRIVATE voxgrad::onnx test_support GTest::gtest_main)
target_compile_options(onnx_tests PRIVATE -O0)
set_target_properties(onnx_tests PROPERTIES UNITY_BUILD ${VOXGRAD_UNITY})
set_property(SOURCE ../../ops/cases.cpp PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)
voxgrad_warnings(onnx_tests)
gtest_discover_tests(onnx_tests DISCOVERY_MODE PRE_TEST TEST_PREFIX onnx.)

if(TARGET onnx_segment)
  add_test(NAME onnx.programs
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/programs.sh $<TARGET_FILE:voxseg> $<TARGET_FILE:onnx_segment>)
endif()
