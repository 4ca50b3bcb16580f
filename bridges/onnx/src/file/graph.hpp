// An ONNX model as plain data. Only this folder knows protobuf; the rest of the bridge works on these structs.
#pragma once
#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <variant>
#include <vector>
#include <voxgrad/onnx.hpp>

namespace voxgrad::onnx_bridge {

using Names = std::vector<std::string>;

/// The first kind stands for all others, such as graphs, which no supported operator takes.
using Attribute = std::variant<std::monostate, std::int64_t, double, std::string, Shape, std::vector<double>, Tensor>;

/// A Concat's place in a chain of them. See operators/chained_concat.hpp.
struct ChainLink {
  bool extends = false;    ///< input 0 is the chain's, so any room in it is free
  std::int64_t later = 0;  ///< how many follow
};

/// One call of an operator. Nodes are joined by the names of their values, and "" is a value that is left out.
struct Node {
  std::string op = {};  ///< outside ONNX's own domain, "domain.op"
  Names inputs = {};
  Names outputs = {};
  std::map<std::string, Attribute> attributes = {};
  std::string name = {};
  Names fused = {};            ///< the operators that loading has merged into it
  bool is_deferrable = false;  ///< only one node reads its result, and may compute that itself
  std::optional<ChainLink> link = {};
};

struct Port : OnnxPort {
  bool has_shape = true;
  Names axis_names = {};  ///< of the free axes, and "" for the others
};

struct Graph {
  std::int64_t opset = 0;
  std::vector<Port> inputs = {};
  std::vector<Port> outputs = {};
  std::map<std::string, Tensor> initializers = {};
  std::map<std::string, std::string> roles =
      {};                        ///< "parameter" or "buffer", where an initializer's doc string says so
  std::vector<Node> nodes = {};  ///< each comes after those that it reads from
  std::map<std::string, std::string> metadata = {};
  std::set<std::string> unsupported = {};  ///< what the file holds that cannot be used, such as "the type INT8"
};

constexpr std::int64_t max_rank = 16;
constexpr std::int64_t max_nodes = 100'000;
constexpr std::int64_t max_initializers = 10'000;

/// Checks that each tensor has the bytes that it claims, and that each value is made once, before it is read.
Graph read_graph(const std::filesystem::path& path);

/// Int32 is written as int64, which ONNX wants for indices and sizes, and the half types as float32.
void write_graph(const std::filesystem::path& path, const Graph& graph);

/// Drops the nodes and initializers that no output depends on, and leaves out the outputs of nodes that nothing reads.
void remove_unused(Graph& graph);

/// Whether `name` is an initializer that has elements, all equal to `value`.
bool is_filled(const Graph& graph, const std::string& name, double value);

/// The dtype that holds ONNX's type of that number, if one does.
std::optional<DType> dtype_for(std::int64_t type);
/// The number of the type that `write_graph` gives a dtype.
std::int64_t type_for(DType dtype);
/// "the type INT8"
std::string describe_type(std::int64_t type);

/// Sizes and indices as Int32. Numbers past 2^60, which stand for "to the end" in a slice, become the ends of its
/// range.
Tensor narrowed(const std::vector<std::int64_t>& values, const Shape& shape);

}  // namespace voxgrad::onnx_bridge
