// The forward half of the tape. An op computes its result, and then calls `record`. If a tape is listening and an input
// needs a gradient, that appends an entry: which values went in, which came out, and the hook that backward will call.
// A first reader can skip `guard`, `announce` and `pack`: docs/architecture.md, "Around the tape", has them.
#include <algorithm>
#include <voxgrad/name_scope.hpp>
#include <voxgrad/tape.hpp>

#include "checks.hpp"
#include "modes.hpp"
#include "observer.hpp"
#include "op_descriptor.hpp"
#include "tape/recording.hpp"
#include "tape/tape_print.hpp"

namespace voxgrad {

// ---- Which tape is listening. Each thread has a list of its live tapes, innermost last. A NoGrad is a null among
// them.

static void unlist(Recording* recording) {
  std::vector<Recording*>& tapes = modes().tapes;
  const auto place = std::find(tapes.rbegin(), tapes.rend(), recording);
  if (place != tapes.rend()) tapes.erase(std::next(place).base());
}

Tape::Tape() : recording_(std::make_unique<Recording>()) { modes().tapes.push_back(recording_.get()); }
Tape::~Tape() { unlist(recording_.get()); }

NoGrad::NoGrad() { modes().tapes.push_back(nullptr); }
NoGrad::~NoGrad() { unlist(nullptr); }

Recording* Recording::current() {
  Recording* const innermost = modes().tapes.empty() ? nullptr : modes().tapes.back();
  return innermost != nullptr && !innermost->has_run ? innermost : nullptr;
}

bool is_grad_enabled() { return Recording::current() != nullptr; }

// ---- Recording an op

static std::vector<Tensor> record_op(std::string_view name, const OpDescriptor* descriptor,
                                     const std::vector<Tensor>& inputs, const std::vector<Tensor>& outputs,
                                     RecordOptions options, BackwardHook hook) {
  // Each result gets a handle of its own to be marked with its id, because an op may hand back one of its inputs.
  std::vector<Tensor> results;
  for (const Tensor& output : outputs) {
    check_defined(name, "the output given to record", output);
    results.push_back(output.detach());
  }
  const OpSettings settings = std::move(options.settings);
  const OpCall call = {name, descriptor, inputs, outputs, results, settings};

  const auto needs_gradient = [](const Tensor& x) { return x.defined() && x.requires_grad(); };
  const auto is_float = [](const Tensor& y) { return is_floating_point(y.dtype()); };
  const bool is_recorded =
      is_grad_enabled() && std::ranges::any_of(inputs, needs_gradient) && std::ranges::any_of(results, is_float);
  if (is_recorded) Recording::current()->append(call, std::move(options), std::move(hook));
  guard(call, is_recorded);  // notes what would make a gradient wrong, so that backward can refuse it
  announce(call);            // to observers, such as the profiler, if there are any
  return results;
}

/// `entries` and `values` describe the tape to whoever prints it. `steps` and `slots`, at the same indices, hold what
/// only backward needs.
void Recording::append(const OpCall& call, RecordOptions options, BackwardHook hook) {
  if (!hook) fail("{}: record needs a backward hook", call.name);
  TapeEntry entry{.name = std::string(call.name),
                  .scope = NameScope::current(),
                  .attributes = with_text_of(call.settings, std::move(options.attributes)),
                  .settings = call.settings,
                  .descriptor = call.descriptor};
  for (const Tensor& input : call.inputs) entry.inputs.push_back(id_of(input));
  for (const Tensor& result : call.results) {
    const bool differentiable = is_floating_point(result.dtype());
    entry.outputs.push_back(add_value(result, differentiable, /*is_leaf=*/false));
    if (!differentiable) continue;
    // By this mark the result requires a gradient, and the next op that reads it finds its id.
    TensorImpl::of(result).tape = serial;
    TensorImpl::of(result).id = entry.outputs.back();
  }

  // The ids and `higher_order` are for second derivatives, which every built-in op has.
  Step step{.hook = std::move(hook),
            .saved_ids = ids_of_saved(options.saved, call, entry),
            .higher_order = options.higher_order || call.descriptor != nullptr};
  step.saved = pack(std::move(options.saved));  // by default, this just keeps them
  entry.saved_bytes = step.saved->bytes();
  entries.push_back(std::move(entry));
  steps.push_back(std::move(step));
}

/// The value that an input is. A parameter or a constant becomes one when an op first reads it.
std::int64_t Recording::id_of(const Tensor& tensor) {
  if (!tensor.defined()) return -1;
  const TensorImpl& impl = TensorImpl::of(tensor);
  if (impl.tape == serial) return impl.id;
  // A view of a parameter that was taken before this tape began. `retake` takes it again, so that it is recorded.
  if (impl.retake) return id_of(impl.retake(impl.base));

  // `outsiders` are the tensors that no entry made, by their own serial numbers. `collects_grad` marks a parameter.
  // One that was frozen or thawed since its last use becomes a second value.
  const auto known = outsiders.find(impl.serial);
  if (known != outsiders.end() && values[known->second].requires_grad == impl.collects_grad) return known->second;
  return outsiders[impl.serial] = add_value(tensor, impl.collects_grad, /*is_leaf=*/true);
}

/// A value describes its tensor, but does not keep it alive unless it is a parameter.
std::int64_t Recording::add_value(const Tensor& tensor, bool requires_grad, bool is_leaf) {
  values.push_back({.name = tensor.name(),
                    .shape = tensor.shape(),
                    .dtype = tensor.dtype(),
                    .requires_grad = requires_grad,
                    .is_leaf = is_leaf,
                    .elements = elements_to_show(tensor)});
  slots.push_back({.leaf = is_leaf && requires_grad ? tensor : Tensor()});
  return std::ssize(values) - 1;
}

// ---- The ways in: a user's op has only a name, and a built-in one has a descriptor.

Tensor record(const std::string& name, const std::vector<Tensor>& inputs, const Tensor& output, RecordOptions options,
              BackwardHook hook) {
  return record_op(name, nullptr, inputs, {output}, std::move(options), std::move(hook))[0];
}

Tensor record(const OpDescriptor& op, const std::vector<Tensor>& inputs, const Tensor& output, RecordOptions options,
              BackwardHook hook) {
  return record_op(op.name, &op, inputs, {output}, std::move(options), std::move(hook))[0];
}

std::vector<Tensor> record_many(const std::string& name, const std::vector<Tensor>& inputs,
                                const std::vector<Tensor>& outputs, RecordOptions options, BackwardHook hook) {
  return record_op(name, nullptr, inputs, outputs, std::move(options), std::move(hook));
}

std::vector<Tensor> record_many(const OpDescriptor& op, const std::vector<Tensor>& inputs,
                                const std::vector<Tensor>& outputs, RecordOptions options, BackwardHook hook) {
  return record_op(op.name, &op, inputs, outputs, std::move(options), std::move(hook));
}

}  // namespace voxgrad
