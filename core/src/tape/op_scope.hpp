// Where an op begins and ends, for the two tools that look at every op: the Profiler and DetectAnomaly.
#pragma once
#include <string>
#include <vector>
#include <voxgrad/tape.hpp>

namespace voxgrad {

/// Whether this thread is inside an `OpScope` or a backward hook. The ops that run there are steps of that one.
bool is_inside_op();

/// Called by `record`. Unless the op is a step of another, it is profiled and its outputs are checked for anomalies.
void end_op(const std::string& op, const std::vector<Tensor>& inputs, const std::vector<Tensor>& outputs);

/// While it lives, this thread is inside a backward hook.
struct HookScope {
  HookScope();
  ~HookScope();
};

/// Under DetectAnomaly, throws if a hook gave a gradient that is not finite.
void check_for_anomaly(const TapeEntry& entry, const std::vector<Tensor>& dy, const std::vector<Tensor>& dx);

/// "conv3d in encoder.0.conv1"
std::string describe_op(const std::string& op, const std::string& scope);

}  // namespace voxgrad
