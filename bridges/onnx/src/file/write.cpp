#include "atomic_file.hpp"
#include "fail.hpp"
#include "file/graph.hpp"
#include "file/stored_tensors.hpp"

namespace voxgrad::onnx_bridge {
namespace {

constexpr std::int64_t ir_version = 9;  // the one that came with opset 20

void store_attribute(const Attribute& attribute, onnx::AttributeProto& stored) {
  if (const auto* integer = std::get_if<std::int64_t>(&attribute)) {
    stored.set_type(onnx::AttributeProto::INT);
    stored.set_i(*integer);
  } else if (const auto* number = std::get_if<double>(&attribute)) {
    stored.set_type(onnx::AttributeProto::FLOAT);
    stored.set_f(static_cast<float>(*number));
  } else if (const auto* text = std::get_if<std::string>(&attribute)) {
    stored.set_type(onnx::AttributeProto::STRING);
    stored.set_s(*text);
  } else if (const auto* integers = std::get_if<Shape>(&attribute)) {
    stored.set_type(onnx::AttributeProto::INTS);
    stored.mutable_ints()->Add(integers->begin(), integers->end());
  } else if (const auto* numbers = std::get_if<std::vector<double>>(&attribute)) {
    stored.set_type(onnx::AttributeProto::FLOATS);
    for (const double each : *numbers) stored.add_floats(static_cast<float>(each));
  } else if (const auto* tensor = std::get_if<Tensor>(&attribute)) {
    stored.set_type(onnx::AttributeProto::TENSOR);
    store_tensor(*tensor, *stored.mutable_t());
  }
}

void store_node(const Node& node, onnx::NodeProto& stored) {
  stored.set_op_type(node.op);
  stored.set_name(node.name);
  for (const std::string& name : node.inputs) stored.add_input(name);
  for (const std::string& name : node.outputs) stored.add_output(name);
  for (const auto& [name, value] : node.attributes) {
    onnx::AttributeProto& attribute = *stored.add_attribute();
    attribute.set_name(name);
    store_attribute(value, attribute);
  }
}

void store_port(const Port& port, onnx::ValueInfoProto& stored) {
  stored.set_name(port.name);
  onnx::TypeProto::Tensor& type = *stored.mutable_type()->mutable_tensor_type();
  type.set_elem_type(static_cast<std::int32_t>(type_for(port.dtype)));
  if (!port.has_shape) return;
  onnx::TensorShapeProto& shape = *type.mutable_shape();
  for (std::size_t axis = 0; axis < port.shape.size(); ++axis) {
    auto& size = *shape.add_dim();
    if (port.shape[axis] >= 0) size.set_dim_value(port.shape[axis]);
    if (axis < port.axis_names.size() && !port.axis_names[axis].empty()) size.set_dim_param(port.axis_names[axis]);
  }
}

}  // namespace

void write_graph(const std::filesystem::path& path, const Graph& graph) {
  onnx::ModelProto model;
  model.set_ir_version(ir_version);
  model.set_producer_name("voxgrad");
  model.add_opset_import()->set_version(graph.opset);
  for (const auto& [key, value] : graph.metadata) {
    onnx::StringStringEntryProto& entry = *model.add_metadata_props();
    entry.set_key(key);
    entry.set_value(value);
  }
  onnx::GraphProto& stored = *model.mutable_graph();
  stored.set_name("network");
  for (const Port& input : graph.inputs) store_port(input, *stored.add_input());
  for (const Port& output : graph.outputs) store_port(output, *stored.add_output());
  for (const Node& node : graph.nodes) store_node(node, *stored.add_node());
  for (const auto& [name, tensor] : graph.initializers) {
    onnx::TensorProto& initializer = *stored.add_initializer();
    initializer.set_name(name);
    if (graph.roles.contains(name)) initializer.set_doc_string(graph.roles.at(name));
    store_tensor(tensor, initializer);
  }
  if (model.ByteSizeLong() > INT32_MAX) {
    fail("save_onnx: {}: a model must be below 2 GiB, but this one has {} bytes", path.string(), model.ByteSizeLong());
  }
  write_atomically("save_onnx", path, model.SerializeAsString());
}

}  // namespace voxgrad::onnx_bridge
