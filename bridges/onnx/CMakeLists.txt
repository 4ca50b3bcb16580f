# The bridge needs only ONNX's message classes. Debian's ONNX package for CMake would have to be found again by every
# user, along with protobuf's, so the two shared libraries are found by hand.
find_path(VOXGRAD_ONNX_INCLUDE_DIR onnx/onnx-ml.pb.h)
find_path(VOXGRAD_PROTOBUF_INCLUDE_DIR google/protobuf/message.h)
find_library(VOXGRAD_ONNX_LIBRARY onnx_proto)
find_library(VOXGRAD_PROTOBUF_LIBRARY protobuf)
if(NOT (VOXGRAD_ONNX_INCLUDE_DIR AND VOXGRAD_PROTOBUF_INCLUDE_DIR AND VOXGRAD_ONNX_LIBRARY AND VOXGRAD_PROTOBUF_LIBRARY))
  return()
endif()

# voxgrad::onnx is not a part of voxgrad::voxgrad, so that other programs neither link protobuf nor need it.
voxgrad_library(onnx USES ops layers io)
add_library(voxgrad::onnx ALIAS voxgrad_onnx)
target_include_directories(voxgrad_onnx SYSTEM PRIVATE ${VOXGRAD_ONNX_INCLUDE_DIR} ${VOXGRAD_PROTOBUF_INCLUDE_DIR})
target_link_libraries(voxgrad_onnx PRIVATE ${VOXGRAD_ONNX_LIBRARY} ${VOXGRAD_PROTOBUF_LIBRARY} INTERFACE voxgrad)
voxgrad_compile_by_folder(voxgrad_onnx)  # so protobuf's headers, which only src/file/ includes, are read once
