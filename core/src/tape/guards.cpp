// What keeps a wrong gradient from being silent. The tape notes the state of each op's tensors when it is recorded, and
// a backward pass looks at those notes before it begins.
#include <algorithm>

#include "checks.hpp"
#include "log.hpp"
#include "tape/op_scope.hpp"
#include "tape/recording.hpp"

namespace voxgrad {
namespace {

WriteCounter& writes_to(const Tensor& tensor) { return TensorImpl::of(tensor).storage->writes; }

bool is_overwritten(const Recording::Slot& slot, const Tensor& tensor) {
  return slot.storage == TensorImpl::of(tensor).storage->serial && slot.writes != writes_to(tensor).count();
}

[[noreturn]] void refuse_overwritten(const std::string& reader, const Shape& shape) {
  fail(
      "backward: {} was given a recorded result {} that had been written to in place. Writes are not recorded, so the "
      "gradient would be wrong; build a new tensor with where(), cat() or slice_scatter()",
      reader, to_string(shape));
}

bool comes_from_grad(const Tensor& tensor) { return tensor.defined() && TensorImpl::of(tensor).comes_from_grad; }

}  // namespace

void Recording::note_state(const TapeEntry& entry, Step& step, const std::vector<Tensor>& inputs,
                           const std::vector<Tensor>& outputs) {
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const std::int64_t id = entry.inputs[i];
    if (id >= 0 && is_overwritten(slots[id], inputs[i])) step.overwritten_input = id;
    step.reads_grad |= comes_from_grad(inputs[i]) && !inputs[i].requires_grad();
  }
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    // Writing to a view of a leaf changes the leaf itself, whose gradient stays right.
    const std::int64_t base = index_of_base(outputs[i], inputs);
    if (base >= 0 && values[entry.inputs[base]].requires_grad && slots[entry.inputs[base]].storage == 0) continue;
    writes_to(outputs[i]).follow_pointers();
    slots[entry.outputs[i]].storage = TensorImpl::of(outputs[i]).storage->serial;
    slots[entry.outputs[i]].writes = writes_to(outputs[i]).count();
  }
  note_versions(step);
}

void Recording::note_versions(Step& step) {
  step.versions.clear();
  for (const Tensor& saved : step.saved) {
    step.versions.push_back(saved.defined() ? TensorImpl::of(saved).storage->version.load() : 0);
  }
}

// A penalty that is computed from `x.grad()` is a constant, and adding it to a loss does nothing. So the mark that a
// `grad()` bears follows it through the constants that are made from it, as long as some tape is yet to run.
void pass_on_grad_mark(const std::vector<Tensor>& inputs, const std::vector<Tensor>& results) {
  const auto is_yet_to_run = [](const Recording* tape) { return tape != nullptr && !tape->has_run; };
  if (std::ranges::none_of(inputs, comes_from_grad) || std::ranges::none_of(Recording::live(), is_yet_to_run)) return;
  for (const Tensor& result : results) TensorImpl::of(result).comes_from_grad = is_floating_point(result.dtype());
}

void Recording::check_entry(std::int64_t index) const {
  const Step& step = steps[index];
  const auto op = [&] { return describe_op(entries[index].name, entries[index].scope); };
  if (step.overwritten_input >= 0) refuse_overwritten(op(), values[step.overwritten_input].shape);
  for (std::size_t i = 0; i < step.saved.size(); ++i) {
    if (!step.saved[i].defined() || TensorImpl::of(step.saved[i]).storage->version == step.versions[i]) continue;
    fail(
        "backward: tensor {} has changed since {} saved it; step the optimizer after backward, read buffers with "
        "data<const T>(), and build new tensors with where(), cat() or slice_scatter()",
        to_string(step.saved[i].shape()), op());
  }
  for (const std::int64_t id : entries[index].inputs) {
    if (id < 0 || !slots[id].leaf.defined() || slots[id].leaf.dtype() == values[id].dtype) continue;
    fail("backward: parameter {} has changed its dtype since {} read it", to_string(values[id].shape), op());
  }
  if (step.reads_grad) {
    log_warning_once(
        "backward: the loss uses a gradient that is a constant, such as a leaf's grad(), so a penalty on it does "
        "nothing. To "
        "differentiate a gradient, take it with tape.grad(y, {x}, {.create_graph = true}); if a constant is what you "
        "mean, detach() it");
  }
}

std::int64_t Recording::checked_root(const std::string& who, const Tensor& y) {
  check_defined(who, "the result", y);
  if (has_run) fail("{}: backward runs once a tape; make a new Tape for each step, and sum several losses first", who);
  const auto runs_checkpoint = [](const Recording* tape) { return tape != nullptr && tape->open_checkpoint >= 0; };
  if (std::ranges::any_of(live(), runs_checkpoint)) {
    fail("{}: it cannot be called inside a checkpoint, whose function runs twice", who);
  }
  if (TensorImpl::of(y).tape != serial) {
    fail(
        "{}: this tape did not record the result, of shape {}; make the Tape before the forward pass, and start from "
        "something that requires a gradient{}",
        who, to_string(y.shape()),
        comes_from_grad(y) ? ". A grad() is a constant: take the gradient with tape.grad and create_graph" : "");
  }
  const std::int64_t root = TensorImpl::of(y).id;
  if (is_overwritten(slots[root], y)) refuse_overwritten(who, y.shape());
  return root;
}

void check_gradient(const std::string& who, const Tensor& gradient, const TapeValue& value) {
  check_shape(who, "the gradient", gradient, value.shape);
  check_dtype(who, "the gradient", gradient, value.dtype);
}

}  // namespace voxgrad
