#include <fmt/ranges.h>

#include <algorithm>
#include <optional>
#include <voxgrad/onnx.hpp>

#include "checks.hpp"
#include "memory_limit.hpp"
#include "model/loading.hpp"
#include "model/node_hooks.hpp"
#include "model/program.hpp"
#include "profile.hpp"

namespace voxgrad {
namespace {

using onnx_bridge::Port;

// "image (?, 1, 96, 96, 96)"
std::string describe(const OnnxPort& port) {
  std::vector<std::string> sizes;
  for (const std::int64_t size : port.shape) sizes.push_back(size < 0 ? "?" : std::to_string(size));
  return fmt::format("{} ({})", port.name, fmt::join(sizes, ", "));
}

Tensor checked_input(const Port& port, const Tensor& x) {
  check_defined("OnnxModel", "input " + port.name, x);
  const auto fits = [](std::int64_t declared, std::int64_t size) { return declared < 0 || declared == size; };
  if (port.has_shape && !std::ranges::equal(port.shape, x.shape(), fits)) {
    fail("OnnxModel: expected the input {}, but got {}; for other sizes, export the model with free axes",
         describe(port), to_string(x.shape()));
  }
  if (is_floating_point(port.dtype) != is_floating_point(x.dtype())) {
    fail("OnnxModel: expected the input {} in {}, but got {}", port.name, to_string(port.dtype), to_string(x.dtype()));
  }
  return is_floating_point(port.dtype) ? x : x.to(port.dtype);
}

}  // namespace

struct OnnxModel::Loaded {
  Loaded(const onnx_bridge::Graph& graph, const std::set<std::string>& constants, const OnnxModelOptions& given,
         onnx_bridge::Graph unfused, Module& model)
      : program(graph, constants),
        hooks(std::move(unfused), constants, model),
        declared(graph.inputs),
        inputs(graph.inputs.begin(), graph.inputs.end()),
        outputs(graph.outputs.begin(), graph.outputs.end()),
        metadata(graph.metadata),
        options(given) {}

  onnx_bridge::Program program;
  onnx_bridge::NodeHooks hooks;
  std::vector<Port> declared;
  std::vector<OnnxPort> inputs;
  std::vector<OnnxPort> outputs;
  std::map<std::string, std::string> metadata;
  OnnxModelOptions options;
};

OnnxModel::OnnxModel(const std::filesystem::path& path, const OnnxModelOptions& options) {
  if (options.max_bytes < 0) fail("OnnxModel: max_bytes must be 0 or more, but is {}", options.max_bytes);
  try {
    onnx_bridge::Graph graph = onnx_bridge::read_graph(path);
    remove_unused(graph);
    check_supported(graph);
    std::set<std::string> constants = gather_constants(graph);
    onnx_bridge::Graph unfused = graph;
    fuse(graph);
    fuse_matrices(graph);
    register_weights(*this, graph, constants);
    loaded_ = std::make_shared<Loaded>(graph, constants, options, std::move(unfused), *this);
  } catch (const Error& error) {
    fail("OnnxModel: {}: {}", path.string(), error.what());
  }
  eval();
}

Tensor OnnxModel::forward(const Tensor& x) { return run({x})[0]; }

std::vector<Tensor> OnnxModel::run(const std::vector<Tensor>& tensors) {
  if (tensors.size() != inputs().size()) {
    fail("OnnxModel: the model takes {} inputs, but got {}; run() takes any number", inputs().size(), tensors.size());
  }
  std::vector<Tensor> checked = tensors;
  std::ranges::transform(loaded_->declared, tensors, checked.begin(), checked_input);
  const double usual = (1 << 28) + 4096 * profile::bytes_of(tensors) + 64 * loaded_->program.weight_bytes();
  const std::int64_t given = loaded_->options.max_bytes;
  const MemoryLimit limit(given > 0 ? given : static_cast<std::int64_t>(std::min(usual, 1e18)),
                          "if the model is sound, raise OnnxModelOptions::max_bytes");
  const onnx_bridge::HookedNodes hooked = loaded_->hooks.hooked();
  onnx_bridge::Program& program = hooked.empty() ? loaded_->program : loaded_->hooks.unfused();
  std::vector<Tensor> results = program.run(checked, is_training(), hooked);
  for (std::size_t i = 0; i < results.size(); ++i) {  // arithmetic on narrow whole numbers gives Int32
    const DType declared = outputs()[i].dtype;
    if (results[i].dtype() == DType::Int32 && !is_floating_point(declared)) results[i] = results[i].to(declared);
  }
  return results;
}

std::vector<std::string> OnnxModel::node_names() const { return loaded_->hooks.node_names(); }
Module& OnnxModel::node(const std::string& name) { return loaded_->hooks.node(name); }

const std::vector<OnnxPort>& OnnxModel::inputs() const { return loaded_->inputs; }
const std::vector<OnnxPort>& OnnxModel::outputs() const { return loaded_->outputs; }
const std::map<std::string, std::string>& OnnxModel::metadata() const { return loaded_->metadata; }

std::string OnnxModel::extra_repr() const {
  const auto list = [](const std::vector<OnnxPort>& ports) {
    std::vector<std::string> each(ports.size());
    std::ranges::transform(ports, each.begin(), describe);
    return fmt::format("{}", fmt::join(each, ", "));
  };
  return fmt::format("{} -> {}, {} steps", list(inputs()), list(outputs()), loaded_->program.size());
}

}  // namespace voxgrad
