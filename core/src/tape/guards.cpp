// Tensors carry marks of where they came from (storage/marks.hpp). An entry that reads a tensor with a bad one gets an
// objection, and a backward pass refuses to begin if it would go through such an entry. So what no loss depends on is
// never an error.
#include "tape/guards.hpp"

#include <algorithm>

#include "checks.hpp"
#include "op_descriptor.hpp"
#include "op_settings.hpp"
#include "tape/backward_pass.hpp"

namespace voxgrad {
namespace {

Marks& marks_of(const Tensor& tensor) { return TensorImpl::of(tensor).marks; }

/// Why no right gradient can pass through `x` on this tape; empty if one can.
std::string objection_to(const Tensor& x, const Recording& tape, bool reads_elements) {
  const Marks& marks = marks_of(x);
  if (x.requires_grad()) {
    if (!reads_elements || !marks.watch.has_changed(x)) return "";
    return "a recorded result that had been written to in place. Writes are not recorded, so the gradient would be "
           "wrong; build a new tensor with where(), cat() or slice_scatter()";
  }
  if (marks.comes_from_grad) {
    return "a gradient that is a constant, or something computed from one, so a penalty on it would do nothing. To "
           "differentiate a gradient, take it with tape.grad(y, {x}, {.create_graph = true}); if a constant is what "
           "you "
           "mean, detach() it";
  }
  if (marks.missed_by >= tape.serial) {
    return "a tensor that was computed where this tape does not record, such as inside parallel_for or on another "
           "thread, so its gradient would be lost. Run those ops on the tape's thread; if a constant is what you mean, "
           "detach() it";
  }
  return "";
}

void guard_entry(const OpCall& call, Recording& tape) {
  const TapeEntry& entry = tape.entries.back();
  for (std::size_t i = 0; i < call.inputs.size(); ++i) {
    const Tensor& x = call.inputs[i];
    if (!x.defined()) continue;
    const Recording* const maker = Recording::that_made(x);
    if (maker != nullptr && maker != &tape && !TensorImpl::of(x).retake) {
      fail(
          "{}: input {} is a result that an outer tape is recording, and gradients cannot pass between tapes; "
          "detach() it first",
          call.name, to_string(x.shape()));
    }
    if (marks_of(x).first_axis != FirstAxis::Own) tape.notes.moved_first_axes.insert(entry.inputs[i]);
    const std::string objection = objection_to(x, tape, /*reads_elements=*/!call.is_view());
    if (!objection.empty()) {
      tape.notes.objections[std::ssize(tape.entries) - 1] =
          fmt::format("{} was given {}, {}", describe_op(entry), to_string(x.shape()), objection);
    }
  }
  // A view shares its base's watch. A leaf has none, since its gradient stays right when it is written to.
  for (const Tensor& y : call.results) {
    const std::int64_t base = index_of_base(y, call.inputs);
    marks_of(y).watch = base >= 0 && call.inputs[base].requires_grad() ? marks_of(call.inputs[base]).watch : Watch(y);
  }
}

/// Whether `holds` for a tape of this thread, or of the caller of its task.
bool any_live_tape(bool (*holds)(const Recording& tape)) {
  for (const Modes* own = &modes(); own != nullptr; own = own->caller) {
    if (std::ranges::any_of(own->tapes, [&](const Recording* tape) { return tape && holds(*tape); })) return true;
  }
  return false;
}

bool is_any_tape_unspent() {
  return any_live_tape([](const Recording& tape) { return !tape.has_run; });
}

// The results are constants. Each mark says that a user may not have meant that.
void pass_on_marks(const OpCall& call) {
  for (const Tensor& x : call.inputs) {
    if (!x.defined()) continue;
    const TensorImpl& input = TensorImpl::of(x);
    const bool is_parameter = input.collects_grad || input.retake;
    const std::uint64_t missed_by = is_grad_enabled() ? 0 : is_parameter ? next_serial() : input.tape;
    for (const Tensor& y : call.results) {
      if (!is_floating_point(y.dtype())) continue;
      marks_of(y).missed_by = std::max({marks_of(y).missed_by, input.marks.missed_by, missed_by});
      marks_of(y).comes_from_grad |= input.marks.comes_from_grad && !is_parameter && is_any_tape_unspent();
    }
  }
}

// Ops on constants are not recorded, so this is all that `per_sample_grads` can learn of how the data was rearranged.
// A merge before the tape is let pass: it shows in the number of rows, where a permute may not.
FirstAxis first_axis_after(const OpCall& call, const Tensor& y, bool is_under_tape) {
  const Batch batch = call.descriptor != nullptr ? call.descriptor->batch : Batch::Unknown;
  FirstAxis before = FirstAxis::Own;
  for (std::size_t i = 0; i < call.inputs.size(); ++i) {
    const Tensor& x = call.inputs[i];
    const bool is_data = x.defined() && (i == 0 || batch == Batch::Elementwise || x.dtype() == DType::Int32);
    if (is_data) before = std::max(before, marks_of(x).first_axis);
  }
  if (y.dim() == 0) return FirstAxis::Own;
  if (batch == Batch::Permute && find_setting<Shape>(call.settings, "axes")->front() != 0) return FirstAxis::Permuted;
  if (batch != Batch::Reshape || call.inputs[0].dim() == 0) return before;
  const std::int64_t rows = call.inputs[0].size(0);
  const auto* const axis = find_setting<std::int64_t>(call.settings, "axis");
  const bool is_batch_of_one = y.size(0) == 1 && (rows > 1 || (axis != nullptr && *axis == 0));
  if (is_batch_of_one || (y.size(0) < rows && before == FirstAxis::Merged)) return FirstAxis::Own;
  return is_under_tape && y.size(0) > rows && rows > 1 ? std::max(before, FirstAxis::Merged) : before;
}

}  // namespace

void guard(const OpCall& call, bool is_recorded) {
  const std::optional<Recording*> tape = innermost_tape();
  for (const Tensor& y : call.results) marks_of(y).first_axis = first_axis_after(call, y, tape.has_value());
  if (tape && (*tape == nullptr || (*tape)->notes.is_rerun)) return;
  is_recorded ? guard_entry(call, **tape) : pass_on_marks(call);
}

std::optional<Recording*> innermost_tape() {
  for (const Modes* own = &modes(); own != nullptr; own = own->caller) {
    if (!own->tapes.empty()) return own->tapes.back();
  }
  return std::nullopt;
}

// After backward has run, a copy can lose no gradient: that is where updates of the weights are written by hand.
void check_copy_source(const Tensor& source) {
  const Recording* const tape = innermost_tape().value_or(nullptr);
  if (tape == nullptr || tape->has_run || is_inside_op()) return;
  const TensorImpl& impl = TensorImpl::of(source);
  if (!source.requires_grad() && impl.tape != tape->serial && impl.marks.missed_by < tape->serial) return;
  fail(
      "copy_: the source {} requires a gradient, but copy_ is never recorded, so none would reach it through the copy. "
      "Build the tensor with where(), cat() or slice_scatter(), or detach() the source if a constant is what you mean",
      to_string(source.shape()));
}

void check_loss(const std::string& who, const Tensor& loss, const char* advice) {
  check_defined(who, "the loss", loss);
  if (loss.numel() != 1) {
    fail("{}: expected a loss with one element, but got shape {}; {}", who, to_string(loss.shape()), advice);
  }
}

void check_gradient(const std::string& who, const Tensor& gradient, const TapeValue& value) {
  check_shape(who, "the gradient", gradient, value.shape);
  check_dtype(who, "the gradient", gradient, value.dtype);
}

void check_recorded(const std::string& who, const Recording& tape, const Tensor& y) {
  check_defined(who, "the result", y);
  if (tape.has_run) {
    fail("{}: backward runs once a tape; make a new Tape for each step, and sum several losses first", who);
  }
  if (any_live_tape([](const Recording& live) { return live.notes.open_checkpoints > 0; })) {
    fail("{}: it cannot be called inside a checkpoint, whose function runs twice", who);
  }
  const std::string objection = objection_to(y, tape, /*reads_elements=*/true);
  if (!objection.empty()) fail("{}: the result {} is {}", who, to_string(y.shape()), objection);
  if (TensorImpl::of(y).tape != tape.serial) {
    fail(
        "{}: this tape did not record the result, of shape {}; make the Tape before the forward pass, and start from "
        "something that requires a gradient",
        who, to_string(y.shape()));
  }
}

std::int64_t checked_root(const std::string& who, const Recording& tape, const Tensor& y, const Tensor& dy,
                          const std::vector<bool>& needed) {
  check_recorded(who, tape, y);
  const std::int64_t root = TensorImpl::of(y).id;
  check_gradient(who, dy, tape.values[root]);
  const std::vector<bool> reached = values_before(tape, root);
  for (std::int64_t index = std::ssize(tape.entries) - 1; index >= 0; --index) {
    const TapeEntry& entry = tape.entries[index];
    if (std::ranges::none_of(entry.outputs, [&](std::int64_t id) { return reached[id] && needed[id]; })) continue;
    if (tape.notes.objections.contains(index)) fail("{}: {}", who, tape.notes.objections.at(index));
    tape.steps[index].saved->check(entry);
    for (const std::int64_t id : entry.inputs) {
      if (id < 0 || !tape.slots[id].leaf.defined() || tape.slots[id].leaf.dtype() == tape.values[id].dtype) continue;
      fail("{}: parameter {} has changed its dtype since {} read it", who, to_string(tape.values[id].shape),
           describe_op(entry));
    }
  }
  return root;
}

std::vector<std::int64_t> checked_inputs(const std::string& who, Recording& tape, const std::vector<Tensor>& inputs) {
  std::vector<std::int64_t> ids;
  for (const Tensor& input : inputs) {
    check_defined(who, fmt::format("input {}", ids.size()), input);
    if (TensorImpl::of(input).tape != tape.serial && !TensorImpl::of(input).collects_grad) {
      fail(
          "{}: input {}, of shape {}, is neither a leaf that requires a gradient nor a result on this tape; call "
          "set_requires_grad() before the forward pass",
          who, ids.size(), to_string(input.shape()));
    }
    ids.push_back(tape.id_of(input));
  }
  return ids;
}

}  // namespace voxgrad
