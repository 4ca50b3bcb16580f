#pragma once
#include "export/traced_op.hpp"

namespace voxgrad::onnx_bridge {

/// Refuses a call that ran ops which cannot be written, and names them all, or one that read values without an op.
void check_exportable(const Call& call);

/// The graph that does what each of the calls did. Throws `CallsDisagree` if there is none. An axis of an input or an
/// output is free if its size differs between the calls.
Graph translate(const Calls& calls, const Names& input_names, const Names& output_names);

}  // namespace voxgrad::onnx_bridge
