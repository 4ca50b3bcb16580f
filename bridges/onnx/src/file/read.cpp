#include <algorithm>
#include <fstream>

#include "fail.hpp"
#include "file/graph.hpp"
#include "file/stored_tensors.hpp"

namespace voxgrad::onnx_bridge {
namespace {

bool is_own_domain(const std::string& domain) { return domain.empty() || domain == "ai.onnx"; }

onnx::ModelProto parse(const std::filesystem::path& path) {
  std::error_code error;
  const std::uintmax_t size = std::filesystem::file_size(path, error);  // which refuses folders and pipes too
  if (error) fail("cannot open it: {}", error.message());
  if (size > INT32_MAX) fail("an ONNX file is below 2 GiB, with any more weights in a second file, but this is not");
  std::ifstream file(path, std::ios::binary);
  if (!file) fail("cannot open it: {}", std::generic_category().message(errno));
  onnx::ModelProto model;
  if (!model.ParseFromIstream(&file) || !model.has_graph()) fail("it is not an ONNX model, or is damaged or truncated");
  return model;
}

Attribute read_attribute(onnx::AttributeProto& attribute, TensorReader& tensors) {
  switch (attribute.type()) {
    case onnx::AttributeProto::INT: return attribute.i();
    case onnx::AttributeProto::FLOAT: return double{attribute.f()};
    case onnx::AttributeProto::STRING: return attribute.s();
    case onnx::AttributeProto::INTS: return Shape(attribute.ints().begin(), attribute.ints().end());
    case onnx::AttributeProto::FLOATS: return std::vector<double>(attribute.floats().begin(), attribute.floats().end());
    case onnx::AttributeProto::TENSOR: return tensors.take(*attribute.mutable_t());
    default: return {};
  }
}

Node read_node(onnx::NodeProto& stored, TensorReader& tensors) {
  Node node = {.op = is_own_domain(stored.domain()) ? stored.op_type() : stored.domain() + "." + stored.op_type(),
               .inputs = {stored.input().begin(), stored.input().end()},
               .outputs = {stored.output().begin(), stored.output().end()},
               .name = stored.name().empty() && stored.output_size() > 0 ? stored.output(0) : stored.name()};
  for (onnx::AttributeProto& attribute : *stored.mutable_attribute()) {
    if (!node.attributes.emplace(attribute.name(), read_attribute(attribute, tensors)).second) {
      fail("node \"{}\" has the attribute {} twice", node.name, attribute.name());
    }
  }
  return node;
}

/// PyTorch's older exporter writes `squeeze` of a free axis as an If, whose branches are a Squeeze and an Identity of
/// one value. That is the only If that is supported, and it becomes one node.
std::optional<Node> read_squeeze_if(Node node, onnx::NodeProto& stored, TensorReader& tensors) {
  if (node.inputs.size() != 1 || node.inputs[0].empty() || node.outputs.size() != 1) return {};
  std::map<std::string, std::vector<Node>> branches;
  for (onnx::AttributeProto& attribute : *stored.mutable_attribute()) {
    onnx::GraphProto& graph = *attribute.mutable_g();
    if (graph.node().empty() || graph.node_size() > 2 || graph.output_size() != 1) return {};
    std::vector<Node>& nodes = branches[attribute.name()];
    for (onnx::NodeProto& inner : *graph.mutable_node()) nodes.push_back(read_node(inner, tensors));
    if (nodes.back().inputs.empty() || nodes.back().inputs[0].empty() ||
        nodes.back().outputs != Names{graph.output(0).name()})
      return {};
  }
  const std::vector<Node>& then = branches["then_branch"];
  const std::vector<Node>& otherwise = branches["else_branch"];
  if (then.empty() || then.back().op != "Squeeze" || then.back().inputs.size() != then.size() ||
      otherwise.size() != 1 || otherwise[0].op != "Identity" || otherwise[0].inputs != Names{then.back().inputs[0]}) {
    return {};
  }
  node = {"SqueezeIf", {otherwise[0].inputs[0], node.inputs[0]}, node.outputs, then.back().attributes, node.name,
          {"If"}};
  if (then.size() == 1) return node;
  const auto value = then[0].attributes.find("value");  // from opset 13 on, a Constant has the axes
  const auto* const axes = value != then[0].attributes.end() ? std::get_if<Tensor>(&value->second) : nullptr;
  if (then[0].op != "Constant" || then[0].outputs != Names{then[1].inputs[1]} || axes == nullptr ||
      axes->dtype() != DType::Int32)
    return {};
  node.attributes["axes"] = axes->to_vector<std::int64_t>();
  return node;
}

Port read_port(const onnx::ValueInfoProto& info, std::set<std::string>& unsupported) {
  const onnx::TypeProto::Tensor& type = info.type().tensor_type();
  const std::optional<DType> dtype = dtype_for(type.elem_type());
  if (!dtype) {
    unsupported.insert(info.type().has_tensor_type() ? describe_type(type.elem_type())
                                                     : "an input or output that is not a tensor");
  }
  Port port = {{.name = info.name(), .dtype = dtype.value_or(DType::Float32)}, type.has_shape()};
  for (const auto& axis : type.shape().dim()) {
    port.shape.push_back(axis.has_dim_value() ? std::max<std::int64_t>(axis.dim_value(), -1) : -1);
  }
  return port;
}

void check_wiring(const Graph& graph) {
  std::set<std::string> made = {""};
  const auto make = [&](const std::string& name) {
    if (!made.insert(name).second) fail("each value needs a name of its own, but two are called \"{}\"", name);
  };
  for (const auto& [name, tensor] : graph.initializers) make(name);
  for (const Port& input : graph.inputs) make(input.name);
  for (const Node& node : graph.nodes) {
    for (const std::string& name : node.inputs) {
      if (!made.contains(name)) fail("node \"{}\" reads \"{}\", which nothing before it makes", node.name, name);
    }
    for (const std::string& name : node.outputs) {
      if (!name.empty()) make(name);
    }
  }
  if (graph.outputs.empty()) fail("the graph has no outputs");
  for (const Port& output : graph.outputs) {
    if (output.name.empty() || !made.contains(output.name)) fail("nothing makes the output \"{}\"", output.name);
  }
}

}  // namespace

Graph read_graph(const std::filesystem::path& path) {
  onnx::ModelProto model = parse(path);
  onnx::GraphProto& stored = *model.mutable_graph();
  if (stored.node_size() > max_nodes || stored.initializer_size() > max_initializers) {
    fail("it has {} nodes and {} initializers, and the limits are {} and {}", stored.node_size(),
         stored.initializer_size(), max_nodes, max_initializers);
  }
  if (stored.sparse_initializer_size() > 0) fail("sparse initializers are not supported");

  Graph graph;
  for (const auto& opset : model.opset_import()) {
    if (is_own_domain(opset.domain())) graph.opset = opset.version();
  }
  for (const auto& entry : model.metadata_props()) graph.metadata[entry.key()] = entry.value();
  TensorReader tensors(std::filesystem::absolute(path).parent_path(), graph.unsupported);
  for (onnx::TensorProto& tensor : *stored.mutable_initializer()) {
    if (tensor.doc_string() == "parameter" || tensor.doc_string() == "buffer")
      graph.roles[tensor.name()] = tensor.doc_string();
    if (!graph.initializers.emplace(tensor.name(), tensors.take(tensor)).second) {
      fail("two initializers are called \"{}\"", tensor.name());
    }
  }
  for (const onnx::ValueInfoProto& input : stored.input()) {
    if (!graph.initializers.contains(input.name())) graph.inputs.push_back(read_port(input, graph.unsupported));
  }
  for (const onnx::ValueInfoProto& output : stored.output()) {
    graph.outputs.push_back(read_port(output, graph.unsupported));
  }
  for (onnx::NodeProto& message : *stored.mutable_node()) {
    Node& node = graph.nodes.emplace_back(read_node(message, tensors));
    // Before opset 14 the number of outputs told the mode, and that is lost once unused ones are dropped.
    if (node.op == "BatchNormalization" && graph.opset < 14 && node.outputs.size() > 1) {
      node.attributes["training_mode"] = std::int64_t{1};
    }
    if (node.op == "If") node = read_squeeze_if(node, message, tensors).value_or(node);
  }
  check_wiring(graph);
  return graph;
}

}  // namespace voxgrad::onnx_bridge
