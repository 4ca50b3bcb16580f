// ONNX's message classes, which protobuf generates. They are older than the files that they read: the fields that have
// been added since are passed over, and none of those changes what a supported operator computes.
#pragma once

#define ONNX_ML 1
#define ONNX_NAMESPACE onnx
#include <onnx/onnx_pb.h>
