// An export calls the network on the example, then again, and then at other sizes, one axis at a time.
#include <fmt/ranges.h>

#include <algorithm>
#include <list>
#include <optional>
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
  bool operator<(const InputAxis& other) const { return std::tie(input, number) < std::tie(other.input, other.number); }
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
  Exporter(Module& owner, const Network& network, const std::vector<Tensor>& examples, Call example,
           const SaveOnnxOptions& options)
      : owner_(owner),
        network_(network),
        examples_(examples),
        example_(std::move(example)),
        input_names_(port_names("input", options.input_names, examples.size())),
        output_names_(port_names("output", options.output_names, example_.outputs.size())) {
    check_exportable(example_);
    for (const auto& [name, axes] : options.dynamic_axes) {
      const std::size_t input = std::ranges::find(input_names_, name) - input_names_.begin();
      if (input == examples.size())
        fail("dynamic_axes names \"{}\", but the inputs are {}", name, fmt::join(input_names_, ", "));
      for (const std::int64_t axis : axes)
        named_.insert({input, checked_axis("dynamic_axes", axis, examples[input].dim())});
    }
    graph_ = translate(agreeing_, input_names_, output_names_);
  }

  Graph& graph() { return graph_; }

  /// What no op made, the trace takes for a constant. That is wrong if it is drawn, or kept from call to call.
  void check_repeatable() {
    const Generator before = default_generator();
    default_generator().discard(1);  // so that the network draws other numbers, if it draws any
    const std::optional<Call> again = try_call(examples_);
    default_generator() = before;
    if (again && is_same_call(example_, *again)) return;
    fail(
        "a second call on the same input ran other ops, or on other constants. The network draws random numbers, or "
        "keeps something from call to call, and a model can do neither");
  }

  void free_axes(bool only_named) {
    for (const InputAxes& together : matching_axes(examples_)) {
      const auto is_wanted = [&](const InputAxis& axis) { return !only_named || named_.contains(axis); };
      if (together.size() > 1 && std::ranges::all_of(together, is_wanted) && try_to_free(together)) continue;
      for (const InputAxis& alone : together) {  // if there are several, their sizes were equal by chance
        if (is_wanted(alone) && !try_to_free({alone})) leave_fixed({alone}, "the network takes no other size");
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

  bool is_named(const InputAxes& axes) const {
    return std::ranges::any_of(axes, [&](const InputAxis& axis) { return named_.contains(axis); });
  }

  void leave_fixed(const InputAxes& axes, const std::string& reason) const {
    const auto& [input, number] = axes[0];
    if (is_named(axes)) fail("axis {} of {} cannot be free, since {}", number, input_names_[input], reason);
    if (number == 1) return;  // the channels, of which nobody expects it
    log_info(fmt::format("save_onnx: axis {} of {} is fixed at {}, since {}", number, input_names_[input],
                         examples_[input].size(number), reason));
  }

  /// Where code has seen other sizes in this call than in the example's; empty if nowhere. Code that has seen none must
  /// do the same at every size.
  std::string first_other_look(const Call& call) const {
    const auto [own, other] = std::ranges::mismatch(example_.looks, call.looks);
    return own != example_.looks.end() ? own->place : other != call.looks.end() ? other->place : "";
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
  /// twice is odd at each level of a U-Net. An axis that the caller vouches for is also tried at half. Returns whether
  /// the network takes any of these.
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
    if (is_named(axes) && size > 3) call_at(size / 2);
    if (calls.empty()) return false;

    Calls all = agreeing_;
    for (const Call& call : calls) {
      all.push_back(&call);
      const std::string place = first_other_look(call);
      if (place.empty() || is_named(axes)) continue;
      leave_fixed(axes, place + " looks at its size; if that is harmless, name the axis in dynamic_axes");
      return true;
    }
    if (std::optional<Graph> graph = graph_for(all)) {
      graph_ = std::move(*graph);
      agreeing_ = all;
      other_calls_.splice(other_calls_.end(), calls);
    } else {
      leave_fixed(axes, "other sizes take other ops or constants");
    }
    return true;
  }

  Module& owner_;
  const Network& network_;
  const std::vector<Tensor>& examples_;
  Call example_;
  Names input_names_;
  Names output_names_;
  std::set<InputAxis> named_;  // by `dynamic_axes`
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
  onnx_bridge::Call example = onnx_bridge::trace_call(owner, function, examples);  // the network's errors are its own
  onnx_bridge::Graph graph;
  try {
    onnx_bridge::Exporter exporter(owner, function, examples, std::move(example), options);
    exporter.check_repeatable();
    exporter.free_axes(/*only_named=*/options.fixed_sizes);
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
