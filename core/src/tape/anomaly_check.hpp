// The checks that DetectAnomaly turns on. Without one they return at once.
#pragma once
#include <string>
#include <vector>
#include <voxgrad/tape.hpp>

namespace voxgrad::anomaly {

void check_forward(const std::string& op, const std::vector<Tensor>& inputs, const std::vector<Tensor>& outputs);
void check_backward(const TapeEntry& entry, const std::vector<Tensor>& dy, const std::vector<Tensor>& dx);

/// "conv3d in encoder.0.conv1"
std::string describe(const std::string& op, const std::string& scope);

}  // namespace voxgrad::anomaly
