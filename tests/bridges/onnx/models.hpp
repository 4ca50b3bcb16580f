// Models for the tests: those that tests/expected/onnx_models.py stored, and small ones that are made node by node.
#pragma once
#include <voxgrad/onnx.hpp>
#include <voxgrad/voxgrad.hpp>

#include "file/graph.hpp"
#include "support/expect.hpp"
#include "support/scratch_folder.hpp"

inline std::filesystem::path stored_model(const std::string& name) {
  return std::filesystem::path(VOXGRAD_SOURCE_DIR) / "tests/expected/models" / name;
}

/// Writes a model from the input "x", of any shape, to the output "y".
inline std::filesystem::path write_model(const ScratchFolder& folder, std::vector<vg::onnx_bridge::Node> nodes,
                                         vg::StateDict initializers = {}, std::int64_t opset = 20) {
  write_graph(folder / "made.onnx", vg::onnx_bridge::Graph{.opset = opset,
                                                           .inputs = {{{.name = "x"}, /*has_shape=*/false}},
                                                           .outputs = {{{.name = "y"}, /*has_shape=*/false}},
                                                           .initializers = std::move(initializers),
                                                           .nodes = std::move(nodes)});
  return folder / "made.onnx";
}

inline vg::Tensor whole_numbers(const vg::Shape& values) { return vg::tensor(values); }
