// The passes that take a graph from its file to a `Program`, in their order.
#pragma once
#include <set>
#include <string>
#include <voxgrad/module.hpp>

#include "file/graph.hpp"

namespace voxgrad::onnx_bridge {

/// Refuses the graph unless all of it can be run, and lists all that cannot.
void check_supported(const Graph& graph);

/// Turns each Constant node into an initializer, and returns the names of the initializers that are never trained.
std::set<std::string> gather_constants(Graph& graph);

/// Merges nodes that the library runs faster as one op.
void fuse(Graph& graph);
/// The same for the nodes around matrix products: attention, and a linear layer's bias.
void fuse_matrices(Graph& graph);

/// Makes the initializers parameters and buffers of `module`, under their own names. It adds to `constants` those that
/// turn out to be neither.
void register_weights(Module& module, const Graph& graph, std::set<std::string>& constants);

}  // namespace voxgrad::onnx_bridge
