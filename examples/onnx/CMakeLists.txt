voxgrad_program(onnx_segment onnx_segment.cpp)
target_link_libraries(onnx_segment PRIVATE voxgrad::onnx)
