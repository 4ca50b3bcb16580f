// An export calls the network on the example, then on other values, and then at other sizes, one axis at a time.
#include <fmt/ranges.h>

#include <algorithm>
#include <list>
#include <optional>
#include <voxgrad/arithmetic.hpp>
#include <voxgrad/indexing.hpp>
#include <voxgrad/onnx.hpp>

#include "checks.hpp"
#include "export/translate.hpp"
#include "log.hpp"

namespace voxgrad {
namespace onnx_bridge {
namespace {

Names port_names(const std::string& kind, Names given, std::size_t count) {
  if (!given.empty() && given.size() != count) fail("there are {} {}s, but {} names", count, kind, given.size());
  while (given.size() < count) given.push_back(given.empty() ? kind : fmt::format("{}_{}", kind, given.size()));
  return given;
}

struct InputAxis {
  std::size_t input;
  std::int64_t number;
};
using InputAxes = std::vector<InputAxis>;

/// Axes of several inputs are taken for the same one if they have one size and one place. But for the batch, places
/// count from the end, so that labels go with their image.
std::vector<InputAxes> matching_axes(const std::vector<Tensor>& inputs) {
  std::map<Shape, std::size_t> known;
  std::vector<InputAxes> groups;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    for (std::int64_t number = 0; number < inputs[i].dim() && inputs[i].numel() > 0; ++number) {
      const Shape key = {number == 0 ? 0 : number - inputs[i].dim(), inputs[i].size(number)};
      const auto [group, is_new] = known.emplace(key, groups.size());
      (is_new ? groups.emplace_back() : groups[group->second]).push_back({i, number});
    }
  }
  return groups;
}

class Exporter {
 public:
  Exporter(Module& owner, const Network& network, const std::vector<Tensor>& examples, const SaveOnnxOptions& options)
      : owner_(owner),
        network_(network),
        examples_(examples),
        example_(trace_call(owner, network, examples)),
        input_names_(port_names("input", options.input_names, examples.size())),
        output_names_(port_names("output", options.output_names, example_.outputs.size())) {
    check_exportable(example_);
    graph_ = translate(agreeing_, input_names_, output_names_);
  }

  Graph& graph() { return graph_; }

  /// What a network computes without ops, the trace takes for a constant. Such a "constant" changes with the input.
  void check_other_values() {
    Generator noise;
    std::vector<Tensor> inputs = examples_;
    for (Tensor& x : inputs) {
      if (is_floating_point(x.dtype())) x = 0.9 * x + 0.1 * rand_like(x, noise);
    }
    const Generator before = default_generator();
    default_generator().discard(1);  // so that the network draws other numbers, if it draws any
    const std::optional<Call> other = try_call(inputs);
    default_generator() = before;
    if (!other) return;

    for (std::size_t id = 0; id < example_.values.size() && have_same_ops(example_, *other); ++id) {
      const Tensor& constant = example_.values[id].constant;
      if (constant.defined() && constant.numel() > 1 && !have_same_elements(constant, other->values[id].constant)) {
        fail(
            "a tensor {} changes from call to call, but no op made it. It is random, or was written by copy_, by fill_ "
            "or through a pointer, and would be saved as a constant",
            to_string(constant.shape()));
      }
    }
    if (!is_same_call(example_, *other)) {
      log_warning(
          "save_onnx: the network branches on a tensor's values, or reads one as a number; the model always "
          "does what it did for the example");
    }
  }

  void free_axes() {
    for (const InputAxes& together : matching_axes(examples_)) {
      if (together.size() > 1 && try_to_free(together)) continue;
      for (const InputAxis& alone : together) {  // if there are several, their sizes were equal by chance
        if (!try_to_free({alone}) && alone.number != 1) log_info(why_fixed(alone, "the network takes no other size"));
      }
    }
  }

 private:
  /// None if the network refuses these inputs.
  std::optional<Call> try_call(const std::vector<Tensor>& inputs) {
    try {
      return trace_call(owner_, network_, inputs);
    } catch (const std::exception&) {
      return std::nullopt;
    }
  }

  bool is_same_call(const Call& a, const Call& b) const {
    const auto same_value = [](const Call::Value& x, const Call::Value& y) {
      return x.shape == y.shape && (!x.constant.defined() || have_same_elements(x.constant, y.constant));
    };
    return have_same_ops(a, b) && std::ranges::equal(a.values, b.values, same_value) && graph_for({&a, &b});
  }

  std::optional<Graph> graph_for(const Calls& calls) const {
    try {
      return translate(calls, input_names_, output_names_);
    } catch (const CallsDisagree&) {
      return std::nullopt;
    }
  }

  std::string why_fixed(const InputAxis& axis, const char* reason) const {
    return fmt::format("save_onnx: axis {} of {} is fixed at {}, since {}", axis.number, input_names_[axis.input],
                       examples_[axis.input].size(axis.number), reason);
  }

  /// The examples, repeated along the axes to fill `size`.
  std::vector<Tensor> stretched(const InputAxes& axes, std::int64_t size) const {
    std::vector<Tensor> inputs = examples_;
    for (const auto& [input, number] : axes) {
      Shape sources(size);
      for (std::int64_t i = 0; i < size; ++i) sources[i] = i % examples_[input].size(number);
      inputs[input] = index_select(examples_[input], number, tensor(sources));
    }
    return inputs;
  }

  /// Twice the size suits nearly any network. One more shows whether it takes odd sizes too, and if so, one short of
  /// twice is odd at each level of a U-Net. Returns whether the network takes any of these.
  bool try_to_free(const InputAxes& axes) {
    std::list<Call> calls;
    const auto call_at = [&](std::int64_t size) {
      std::optional<Call> call = try_call(stretched(axes, size));
      if (call) calls.push_back(std::move(*call));
      return call.has_value();
    };
    const std::int64_t size = examples_[axes[0].input].size(axes[0].number);
    call_at(std::max<std::int64_t>(2 * size, 3));
    if (call_at(size + 1) && size > 2) call_at(2 * size - 1);
    if (calls.empty()) return false;

    Calls all = agreeing_;
    for (const Call& call : calls) all.push_back(&call);
    if (std::optional<Graph> graph = graph_for(all)) {
      graph_ = std::move(*graph);
      agreeing_ = all;
      other_calls_.splice(other_calls_.end(), calls);
    } else {
      log_warning(why_fixed(axes[0], "other sizes take other ops or constants"));
    }
    return true;
  }

  Module& owner_;
  const Network& network_;
  const std::vector<Tensor>& examples_;
  Call example_;
  Names input_names_;
  Names output_names_;
  std::list<Call> other_calls_;
  Calls agreeing_ = {&example_};  // the calls that the graph serves
  Graph graph_;
};

}  // namespace
}  // namespace onnx_bridge

std::vector<OnnxPort> save_onnx(const std::filesystem::path& path, Module& owner,
                                const std::function<std::vector<Tensor>(const std::vector<Tensor>&)>& function,
                                const std::vector<Tensor>& examples, const SaveOnnxOptions& options) {
  for (const Tensor& example : examples) check_defined("save_onnx", "each example", example);
  const NoGrad paused;
  onnx_bridge::Graph graph;
  try {
    onnx_bridge::Exporter exporter(owner, function, examples, options);
    exporter.check_other_values();
    if (!options.fixed_sizes) exporter.free_axes();
    graph = std::move(exporter.graph());
  } catch (const Error& error) {
    fail("save_onnx: {}: {}", path.string(), error.what());
  }
  graph.metadata = options.metadata;
  write_graph(path, graph);
  return {graph.inputs.begin(), graph.inputs.end()};
}

std::vector<OnnxPort> save_onnx(const std::filesystem::path& path, Module& module, const Tensor& example,
                                const SaveOnnxOptions& options) {
  const auto call = [&](const std::vector<Tensor>& inputs) { return std::vector{module(inputs[0])}; };
  return save_onnx(path, module, call, {example}, options);
}

}  // namespace voxgrad
