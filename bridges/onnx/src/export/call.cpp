#include "export/call.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "checks.hpp"
#include "layout.hpp"
#include "run_state.hpp"

namespace voxgrad::onnx_bridge {
namespace {

// Whether these are recorded at all depends on the layout in memory, which ONNX knows nothing of.
void skip_copies(Trace& trace, Shape& outputs) {
  Shape source = logical_order(std::ssize(trace.values));
  for (Trace::Op& op : trace.ops) {
    for (std::int64_t& id : op.inputs) id = id < 0 ? id : source[id];
    if (op.descriptor != nullptr && (op.name == "clone" || op.name == "contiguous" || op.name == "channels_last")) {
      source[op.outputs.at(0)] = op.inputs.at(0);
    }
  }
  for (std::int64_t& id : outputs) id = source[id];
}

void keep_needed_ops(Trace& trace, const Shape& outputs) {
  std::set<std::int64_t> needed(outputs.begin(), outputs.end());
  const auto is_unneeded = [&](const Trace::Op& op) {
    return std::ranges::none_of(op.outputs, [&](std::int64_t id) { return needed.contains(id); });
  };
  for (auto op = trace.ops.rbegin(); op != trace.ops.rend(); ++op) {
    if (!is_unneeded(*op)) needed.insert(op->inputs.begin(), op->inputs.end());
  }
  std::erase_if(trace.ops, is_unneeded);
}

Call renumbered(Trace& trace, const Shape& inputs, const Shape& outputs,
                const std::map<std::int64_t, std::string>& names) {
  Call call;
  call.looks = trace.looks;
  call.first_read = trace.first_read;
  std::map<std::int64_t, std::int64_t> numbers = {{-1, -1}};
  const auto number_of = [&](std::int64_t id) {
    const auto [found, is_new] = numbers.emplace(id, std::ssize(call.values));
    if (!is_new) return found->second;
    const Trace::Value& value = trace.values[id];
    call.values.push_back({value, names.contains(id) ? names.at(id) : ""});
    const bool is_input = std::ranges::count(inputs, id) > 0;
    if (value.constant.defined() && ((value.varies && !is_input) || value.watch.has_changed(value.constant))) {
      fail("save_onnx: a tensor {} is written to in place after an op has made or read it, which ONNX cannot express",
           to_string(value.shape));
    }
    return found->second;
  };
  for (const std::int64_t id : inputs) call.values[number_of(id)].constant = {};
  call.input_count = inputs.size();
  for (Trace::Op& op : trace.ops) {
    for (std::int64_t& id : op.inputs) id = number_of(id);
    for (std::int64_t& id : op.outputs) id = number_of(id);
    call.ops.push_back(std::move(op));
  }
  for (const std::int64_t id : outputs) call.outputs.push_back(number_of(id));
  return call;
}

}  // namespace

Call trace_call(Module& owner, const Network& network, const std::vector<Tensor>& inputs) {
  Call call;
  keeping_run_state({&owner}, [&] {
    owner.eval();
    const NoGrad paused;
    std::vector<Tensor> copies;  // one tensor may be given for two inputs
    copies.reserve(inputs.size());
    for (const Tensor& input : inputs) copies.push_back(input.detach().clone());

    Trace trace(copies);
    Shape input_ids;
    for (const Tensor& copy : copies) input_ids.push_back(trace.id_of(copy));
    std::map<std::int64_t, std::string> names;
    for (const auto& [name, tensor] : owner.state_dict()) names.emplace(trace.id_of(tensor), name);

    Shape output_ids;
    for (const Tensor& output : network(copies)) {
      if (!output.defined()) fail("save_onnx: output {} is an undefined tensor", output_ids.size());
      output_ids.push_back(trace.id_of(output));
    }
    if (output_ids.empty()) fail("save_onnx: the function gave no outputs");
    skip_copies(trace, output_ids);
    keep_needed_ops(trace, output_ids);
    call = renumbered(trace, input_ids, output_ids, names);
  });
  std::set<std::string> buffers;
  for (const auto& [name, buffer] : owner.named_buffers()) buffers.insert(name);
  for (Call::Value& value : call.values) value.is_parameter = !value.name.empty() && !buffers.contains(value.name);
  return call;
}

bool have_same_ops(const Call& a, const Call& b) {
  const auto same_op = [](const Trace::Op& x, const Trace::Op& y) {
    return x.descriptor == y.descriptor && x.inputs == y.inputs && x.outputs == y.outputs;
  };
  const auto same_kind = [](const Call::Value& x, const Call::Value& y) {
    return x.name == y.name && x.dtype == y.dtype && x.shape.size() == y.shape.size() &&
           x.constant.defined() == y.constant.defined();
  };
  return a.outputs == b.outputs && std::ranges::equal(a.ops, b.ops, same_op) &&
         std::ranges::equal(a.values, b.values, same_kind);
}

bool have_same_elements(const Tensor& a, const Tensor& b) {
  const auto same = [](double x, double y) { return x == y || (std::isnan(x) && std::isnan(y)); };
  return a.is_same(b) ||
         (a.shape() == b.shape() && std::ranges::equal(a.to_vector<double>(), b.to_vector<double>(), same));
}

}  // namespace voxgrad::onnx_bridge
