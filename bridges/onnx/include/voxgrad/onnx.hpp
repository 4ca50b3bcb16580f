// Networks in ONNX's format, both ways. Link voxgrad::onnx.
#pragma once
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>
#include <voxgrad/module.hpp>

namespace voxgrad {

/// An input or an output of a model, as its file declares it.
struct OnnxPort {
  std::string name = {};
  Shape shape = {};              ///< -1 for a free axis. Empty for a scalar, and if the file does not say
  DType dtype = DType::Float32;  ///< ONNX's int64 is Int32 here
};

struct OnnxModelOptions {
  /// The most memory that one call may take, so that a damaged model cannot ask for all there is.
  /// 0 is 256 MiB, plus 4096 times the size of the inputs, plus 64 times that of the weights.
  std::int64_t max_bytes = 0;
};

/// A network from an ONNX file. It runs on the library's ops, so it can be trained like any other module. Its
/// parameters have the names that they have in the file, and it starts in eval mode.
class OnnxModel : public Module {
 public:
  /// Refuses a model with operators or attributes that are not supported, and lists them all.
  explicit OnnxModel(const std::filesystem::path& path, const OnnxModelOptions& options = {});

  /// The first output of a model that has one input.
  Tensor forward(const Tensor& x) override;
  /// All outputs, from one tensor for each of `inputs()`.
  std::vector<Tensor> run(const std::vector<Tensor>& tensors);

  const std::vector<OnnxPort>& inputs() const;
  const std::vector<OnnxPort>& outputs() const;
  const std::map<std::string, std::string>& metadata() const;

  /// The names of the graph's nodes, in the order in which they run.
  std::vector<std::string> node_names() const;
  /// A module that stands for one node. Its forward hooks get that node's first input and its first output.
  Module& node(const std::string& name);

  std::string extra_repr() const override;

 private:
  struct Loaded;
  std::shared_ptr<Loaded> loaded_;
};

struct SaveOnnxOptions {
  std::vector<std::string> input_names = {};   ///< by default "input", "input_1", ...
  std::vector<std::string> output_names = {};  ///< by default "output", "output_1", ...
  std::map<std::string, std::string> metadata = {};
  bool fixed_sizes = false;  ///< keep the example's sizes, and call the network at no others
  /// By the input's name, axes to leave free although the network's own code looks at their sizes.
  std::map<std::string, Shape> dynamic_axes = {};
};

/// Calls `module` on `example` in eval mode, and atomically saves the ops that it ran. It then calls it at other sizes,
/// and leaves an axis free if the same ops will do and its size was never looked at. It returns the model's inputs,
/// whose shapes say which those are. It refuses an op of your own, and a network that reads values out of its tensors.
std::vector<OnnxPort> save_onnx(const std::filesystem::path& path, Module& module, const Tensor& example,
                                const SaveOnnxOptions& options = {});

/// The same for a function of several tensors, whose parameters belong to `owner`.
std::vector<OnnxPort> save_onnx(const std::filesystem::path& path, Module& owner,
                                const std::function<std::vector<Tensor>(const std::vector<Tensor>&)>& function,
                                const std::vector<Tensor>& examples, const SaveOnnxOptions& options = {});

}  // namespace voxgrad
