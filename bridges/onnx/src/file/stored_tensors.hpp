// Tensors as ONNX stores them: as raw bytes, as lists of numbers, or in a second file.
#pragma once
#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <voxgrad/tensor.hpp>

#include "file/messages.hpp"

namespace voxgrad::onnx_bridge {

class TensorReader {
 public:
  /// `folder` is the model's. A type that no dtype holds is added to `unsupported`.
  TensorReader(const std::filesystem::path& folder, std::set<std::string>& unsupported);

  /// Takes the bytes out of the message, so that the weights are never held twice.
  Tensor take(onnx::TensorProto& stored);

 private:
  std::string read_external(const onnx::TensorProto& stored, std::int64_t bytes);

  std::filesystem::path folder_;
  std::set<std::string>& unsupported_;
  std::map<std::filesystem::path, std::int64_t> bytes_read_;  // from each second file
};

void store_tensor(const Tensor& tensor, onnx::TensorProto& stored);

}  // namespace voxgrad::onnx_bridge
