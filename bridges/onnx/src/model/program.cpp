#include "model/program.hpp"

#include <fmt/ranges.h>

#include <voxgrad/name_scope.hpp>

#include "deferral.hpp"
#include "layout.hpp"
#include "module_call.hpp"
#include "observer.hpp"
#include "profile.hpp"
#include "trace.hpp"

namespace voxgrad::onnx_bridge {

Function build_node(const Node& node, std::int64_t opset, std::set<std::string>& unsupported) try {
  const Operator& op = *find_operator(node.op);
  if (node.fused.empty() && !op.inputs.starts_with('|')) op.check_inputs(node.inputs);
  NodeReader reader(node, opset, unsupported);
  Function function = op.build(reader);
  reader.refuse_unread();
  return function;
} catch (const Error& error) {
  fail("node \"{}\" ({}): {}", node.name, node.op, error.what());
}

std::string module_of(const Node& node, const Graph& graph, const std::set<std::string>& constants) {
  const std::string weight = node.inputs.size() > 1 ? node.inputs[1] : "";
  const bool has_one =
      graph.initializers.contains(weight) && !constants.contains(weight) && weight.ends_with(".weight");
  return has_one ? weight.substr(0, weight.rfind('.')) : "";
}

Program::Program(const Graph& graph, const std::set<std::string>& constants) {
  std::map<std::string, std::size_t> ids = {{"", 0}};
  const auto id_of = [&](const std::string& name) { return ids.emplace(name, ids.size()).first->second; };
  initializers_.resize(1);
  std::vector<bool> is_fixed = {true};
  for (const auto& [name, tensor] : graph.initializers) {
    id_of(name);
    initializers_.push_back(tensor);
    is_fixed.push_back(constants.contains(name));
  }
  for (const Port& input : graph.inputs) inputs_.push_back(id_of(input.name));

  std::set<std::string> none;
  for (const Node& node : graph.nodes) {
    Step step = {.node = node.name, .op = node.op, .scope = node.name, .function = build_node(node, graph.opset, none)};
    step.is_deferrable = node.is_deferrable;
    for (const std::string& op : node.fused) step.op += "+" + op;
    for (const std::string& name : node.inputs) step.inputs.push_back(id_of(name));
    for (const std::string& name : node.outputs) step.outputs.push_back(id_of(name));
    if (const std::string module = module_of(node, graph, constants); !module.empty()) step.scope = module;
    steps_.push_back(std::move(step));
  }
  for (const Port& output : graph.outputs) outputs_.push_back(id_of(output.name));
  initializers_.resize(ids.size());
  is_fixed.resize(ids.size());
  find_folding_steps(graph, is_fixed);
  find_last_reads();
}

// A value is fixed if the inputs' shapes decide it. Its shape may be fixed when it is not.
void Program::find_folding_steps(const Graph& graph, std::vector<bool> is_fixed) {
  std::vector<bool> has_fixed_shape(is_fixed.size(), true);
  is_kept_.resize(is_fixed.size());
  for (std::size_t index = 0; index < steps_.size(); ++index) {
    Step& step = steps_[index];
    const Operator& op = *find_operator(graph.nodes[index].op);
    bool fixes_shape = true;
    step.folds = true;
    for (std::size_t i = 0; i < step.inputs.size(); ++i) {
      step.folds &= op.role(i) == 'L' ? has_fixed_shape[step.inputs[i]] : is_fixed[step.inputs[i]];
      fixes_shape &= op.role(i) == 'S' ? is_fixed[step.inputs[i]] : has_fixed_shape[step.inputs[i]];
    }
    for (const std::size_t id : step.outputs) {
      if (id == 0) continue;
      is_fixed[id] = step.folds;
      has_fixed_shape[id] = fixes_shape;
    }
    for (const std::size_t id : step.folds ? Ids() : step.inputs) is_kept_[id] = is_fixed[id];
  }
  for (const std::size_t id : outputs_) is_kept_[id] = is_fixed[id];
}

void Program::find_last_reads() {
  std::vector<bool> is_read_later(initializers_.size());
  for (const std::size_t id : outputs_) is_read_later[id] = true;
  for (auto step = steps_.rbegin(); step != steps_.rend(); ++step) {
    for (const std::size_t id : step->inputs) {
      if (!is_read_later[id]) step->last_reads.push_back(id);
      is_read_later[id] = true;
    }
  }
}

double Program::weight_bytes() const { return profile::bytes_of(initializers_); }

void Program::run_step(const Step& step, std::vector<Tensor>& values, bool is_training) const try {
  Inputs in = {.is_training = is_training, .folds = step.folds};
  std::int64_t parameters = 0;
  for (const std::size_t id : step.inputs) {
    in.tensors.push_back(values[id]);
    if (initializers_[id].defined() && initializers_[id].requires_grad()) parameters += values[id].numel();
  }
  if (!step.folds) for_each_observer([&](Observer& observer) { observer.on_enter(step.scope, step.op, parameters); });
  const NameScope scope(step.scope);
  const Deferral deferral(step.is_deferrable && !step.folds);
  const Outputs results = step.function(in);
  for (std::size_t i = 0; i < step.outputs.size(); ++i) {
    if (step.outputs[i] == 0) continue;
    const Tensor& result = values[step.outputs[i]] = results.values().at(i);
    if (result.dim() > max_rank) fail("its result has {} axes, and the limit is {}", result.dim(), max_rank);
  }
  if (!step.folds) for_each_observer([&](Observer& observer) { observer.on_leave(results.values()[0]); });
} catch (const Error& error) {
  fail("OnnxModel: node \"{}\" ({}): {}", step.node, step.op, error.what());
}

std::vector<Tensor> Program::run(const std::vector<Tensor>& inputs, bool is_training, const HookedNodes& hooked) {
  Folded fresh = {{}, initializers_};
  for (const Tensor& input : inputs) {
    fresh.key.push_back(input.shape());
    fresh.key.back().push_back(static_cast<std::int64_t>(input.dtype()));
  }
  std::unique_lock lock(mutex_);
  // An export compares its calls, so each must run the same ops. A hook may give another result each time.
  const bool may_fold = !Trace::is_on() && hooked.empty();
  const bool is_folded = may_fold && folded_ != nullptr && folded_->key == fresh.key;
  std::vector<Tensor> values = is_folded ? folded_->values : initializers_;
  lock.unlock();

  for (std::size_t i = 0; i < inputs.size(); ++i) values[inputs_[i]] = inputs[i];
  for (const Step& step : steps_) {
    if (!step.folds || !is_folded) run_step(step, values, is_training);
    for (auto [hook, end] = hooked.equal_range(step.node); hook != end && step.outputs[0] != 0; ++hook) {
      Tensor& y = values[step.outputs[0]];
      y = ModuleCall::after_forward_hooks(*hook->second, values[step.inputs.empty() ? 0 : step.inputs[0]], y);
    }
    for (const std::size_t id : step.outputs) {
      if (is_kept_[id]) fresh.values[id] = values[id];
    }
    for (const std::size_t id : step.last_reads) values[id] = {};
  }

  std::vector<Tensor> outputs;
  outputs.reserve(outputs_.size());
  for (const std::size_t id : outputs_) {
    const bool is_shared = is_kept_[id] || !is_dense(values[id]);  // with later runs, or as a part of another value
    outputs.push_back(is_shared ? values[id].clone() : values[id]);
  }
  lock.lock();
  if (may_fold && !is_folded) folded_ = std::make_shared<Folded>(std::move(fresh));
  return outputs;
}

}  // namespace voxgrad::onnx_bridge
