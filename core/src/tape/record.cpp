// The forward half of the tape: which tape is listening, and what it writes down.
#include <algorithm>
#include <voxgrad/name_scope.hpp>
#include <voxgrad/tape.hpp>

#include "checks.hpp"
#include "op_settings.hpp"
#include "op_timing.hpp"
#include "tape/op_scope.hpp"
#include "tape/recording.hpp"
#include "trace.hpp"

namespace voxgrad {
namespace {

void leave(Recording* recording) {
  std::vector<Recording*>& live = Recording::live();
  const auto place = std::find(live.rbegin(), live.rend(), recording);
  if (place != live.rend()) live.erase(std::next(place).base());
}

bool needs_gradient(const Tensor& tensor) { return tensor.defined() && tensor.requires_grad(); }

/// The id of the input or output that `saved` is, or -1.
std::int64_t id_among(const Tensor& saved, const std::vector<Tensor>& tensors, const std::vector<std::int64_t>& ids) {
  const auto found = std::ranges::find_if(tensors, [&](const Tensor& other) { return other.is_same(saved); });
  return found == tensors.end() ? -1 : ids[found - tensors.begin()];
}

}  // namespace

Tape::Tape() : recording_(std::make_unique<Recording>()) { Recording::live().push_back(recording_.get()); }
Tape::~Tape() { leave(recording_.get()); }

const std::vector<TapeEntry>& Tape::entries() const { return recording_->entries; }
const std::vector<TapeValue>& Tape::values() const { return recording_->values; }

NoGrad::NoGrad() { Recording::live().push_back(nullptr); }
NoGrad::~NoGrad() { leave(nullptr); }

bool is_grad_enabled() { return Recording::current() != nullptr; }

std::vector<Recording*>& Recording::live() {
  thread_local std::vector<Recording*> tapes;
  return tapes;
}

Recording* Recording::current() { return live().empty() ? nullptr : live().back(); }

Recording* Recording::that_made(const Tensor& tensor) {
  for (Recording* recording : live()) {
    if (recording != nullptr && recording->serial == TensorImpl::of(tensor).tape) return recording;
  }
  return nullptr;
}

std::int64_t Recording::add_value(const Tensor& tensor, bool requires_grad, bool is_leaf) {
  TapeValue value{.name = tensor.name(),
                  .shape = tensor.shape(),
                  .dtype = tensor.dtype(),
                  .requires_grad = requires_grad,
                  .is_leaf = is_leaf};
  if (tensor.numel() <= TapeValue::max_elements) value.elements = tensor.to_vector<double>();
  values.push_back(std::move(value));
  slots.push_back({.leaf = is_leaf && requires_grad ? tensor : Tensor()});
  return std::ssize(values) - 1;
}

std::int64_t Recording::id_of(const std::string& op, const Tensor& tensor) {
  if (!tensor.defined()) return -1;
  const TensorImpl& impl = TensorImpl::of(tensor);
  if (impl.tape == serial) return impl.id;
  if (is_rerun) return add_value(tensor, tensor.requires_grad(), /*is_leaf=*/true);
  if (impl.retake) return id_of(op, impl.retake());
  if (that_made(tensor) != nullptr) {
    fail(
        "{}: input {} is a result that an outer tape is recording, and gradients cannot pass between tapes; "
        "detach() it first",
        op, to_string(tensor.shape()));
  }
  // A parameter that was frozen or thawed since its last use becomes a second value.
  const auto known = outsiders.find(impl.serial);
  if (known != outsiders.end() && values[known->second].requires_grad == impl.collects_grad) return known->second;
  return outsiders[impl.serial] = add_value(tensor, impl.collects_grad, /*is_leaf=*/true);
}

Tensor Recording::as_value(const Tensor& tensor, std::int64_t id) const {
  Tensor handle = tensor.detach();
  if (id >= 0 && values[id].requires_grad) {
    TensorImpl::of(handle).tape = serial;
    TensorImpl::of(handle).id = id;
  }
  return handle;
}

std::vector<Tensor> record_many(const std::string& name, const std::vector<Tensor>& inputs,
                                const std::vector<Tensor>& outputs, RecordOptions options, BackwardHook hook) {
  // Each result gets a handle of its own, because an op may hand back one of its inputs.
  std::vector<Tensor> results;
  for (const Tensor& output : outputs) {
    check_defined(name, "the output given to record", output);
    results.push_back(output.detach());
  }
  end_op(name, inputs, outputs);
  if (Trace* const trace = Trace::current()) trace->note(name, inputs, results, options, hook != nullptr);

  Recording* const tape = Recording::current();
  if (tape == nullptr) return results;
  if (std::ranges::none_of(inputs, needs_gradient)) {
    pass_on_grad_mark(inputs, results);
    return results;
  }
  if (std::ranges::none_of(outputs, [](const Tensor& y) { return is_floating_point(y.dtype()); })) return results;
  if (!hook) fail("{}: record needs a backward hook", name);

  TapeEntry entry{.name = name,
                  .scope = NameScope::current(),
                  .attributes = with_text_of(options.settings, std::move(options.attributes)),
                  .settings = std::move(options.settings)};
  for (const Tensor& input : inputs) entry.inputs.push_back(tape->id_of(name, input));
  for (const Tensor& result : results) {
    const bool differentiable = is_floating_point(result.dtype());
    entry.outputs.push_back(tape->add_value(result, differentiable, /*is_leaf=*/false));
    if (!differentiable) continue;
    TensorImpl::of(result).tape = tape->serial;
    TensorImpl::of(result).id = entry.outputs.back();
  }

  Recording::Step step{
      .hook = std::move(hook), .saved = std::move(options.saved), .higher_order = options.higher_order};
  for (const Tensor& saved : step.saved) {
    step.saved_ids.push_back(std::max(id_among(saved, inputs, entry.inputs), id_among(saved, outputs, entry.outputs)));
  }
  tape->note_state(entry, step, inputs, outputs);
  tape->drop_saved(step);  // only inside a checkpoint
  entry.saved_bytes = static_cast<std::int64_t>(profile::bytes_of(step.saved));
  tape->entries.push_back(std::move(entry));
  tape->steps.push_back(std::move(step));
  return results;
}

Tensor record(const std::string& name, const std::vector<Tensor>& inputs, const Tensor& output, RecordOptions options,
              BackwardHook hook) {
  return record_many(name, inputs, {output}, std::move(options), std::move(hook))[0];
}

}  // namespace voxgrad
