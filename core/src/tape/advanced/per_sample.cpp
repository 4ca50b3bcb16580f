// Tape::per_sample_grads. An ordinary backward pass already keeps the samples apart in every activation's gradient.
// They are only added up where a hook computes a parameter's gradient. So there the hook is called once for each
// sample, on that sample's slice of dy and of the saved tensors, which in all is the same arithmetic as one call.
#include <algorithm>
#include <voxgrad/parallel.hpp>

#include "checks.hpp"
#include "kernels/copy.hpp"
#include "kernels/map.hpp"
#include "kernels/reduce.hpp"
#include "tape/advanced/sample_axes.hpp"
#include "tape/backward_pass.hpp"

namespace voxgrad {
namespace {

class PerSamplePass {
 public:
  PerSamplePass(const BackwardPass& pass, const SampleAxes& axes)
      : tape_(pass.tape), axes_(axes), batch_(pass), each_(axes.samples(), pass) {}

  void walk(std::int64_t root, const Tensor& dy) {
    (each_.size() == 1 ? each_[0] : batch_).grads[root] = dy;
    for (std::int64_t index = std::ssize(tape_.entries) - 1; index >= 0; --index) {
      if (!tape_.entries[index].outputs.empty()) run(index);
    }
  }

  /// The gradients of a shared value, stacked along a new first axis.
  Tensor take_gradients(std::int64_t id) {
    Shape shape = tape_.values[id].shape;
    shape.insert(shape.begin(), std::ssize(each_));
    Tensor stack = empty(shape, tape_.values[id].dtype);
    for (std::int64_t n = 0; n < std::ssize(each_); ++n) {
      const Tensor gradient = each_[n].take_gradient(id);
      gradient.defined() ? stack.select(0, n).copy_(gradient) : stack.select(0, n).fill_(0);
    }
    TensorImpl::of(stack).marks.comes_from_grad = true;
    return stack;
  }

 private:
  void run(std::int64_t index) {
    const TapeEntry& entry = tape_.entries[index];
    const SampleRole& role = axes_.role(entry.outputs[0]);
    Recording::Step& step = tape_.steps[index];
    if (role.kind == SampleRole::Total) return batch_.run(entry, step);
    if (role.kind == SampleRole::Shared) return run_shared(entry, step);
    const std::vector<Tensor> dy = batch_.take_dy(entry);
    if (dy.empty() || std::ranges::count(batch_.needs_of(entry), true) == 0) return;
    const std::vector<Tensor> saved = step.saved->unpack(entry);
    axes_.is_known(index) ? run_known(index, saved, dy, role.axis) : run_unknown(index, saved, dy, role.axis);
  }

  void run_shared(const TapeEntry& entry, Recording::Step& step) {
    const auto has_gradient = [&](const BackwardPass& pass) {
      return std::ranges::any_of(entry.outputs, [&](std::int64_t id) { return pass.grads[id].defined(); });
    };
    if (std::ranges::none_of(each_, has_gradient)) return;
    Recording::Step unpacked = {.hook = step.hook, .saved = keep(step.saved->unpack(entry))};  // once for all samples
    for (BackwardPass& pass : each_) pass.run(entry, unpacked);
  }

  void run_known(std::int64_t index, const std::vector<Tensor>& saved, const std::vector<Tensor>& dy,
                 std::int64_t axis) {
    const TapeEntry& entry = tape_.entries[index];
    const Recording::Step& step = tape_.steps[index];
    std::vector<bool> for_batch = batch_.needs_of(entry);
    std::vector<bool> for_each = for_batch;
    for (std::int64_t i = 0; i < std::ssize(for_batch); ++i)
      (axes_.input_axis(index, i) < 0 ? for_batch : for_each)[i] = false;

    if (std::ranges::count(for_each, true) > 0) {
      const int threads = tape_.watcher || std::ssize(each_) < get_num_threads() ? 1 : get_num_threads();
      parallel_for(std::ssize(each_), threads, [&](std::int64_t n, int /*worker*/) {
        const RunningHooks unrecorded(nullptr);
        std::vector<Tensor> own = saved;
        for (std::size_t k = 0; k < own.size(); ++k) own[k] = part_of(own[k], saved_axis(index, k, axis), n);
        std::vector<Tensor> own_dy = dy;
        for (Tensor& gradient : own_dy) gradient = part_of(gradient, axis, n);
        std::vector<Tensor> dx = batch_.call_hook(entry, step.hook, own, own_dy, for_each);
        for (std::size_t i = 0; i < dx.size(); ++i) add(each_[n], entry.inputs[i], std::move(dx[i]));
      });
    }
    if (std::ranges::count(for_batch, true) == 0) return;
    std::vector<Tensor> dx = batch_.call_hook(entry, step.hook, saved, dy, for_batch);
    for (std::int64_t i = 0; i < std::ssize(dx); ++i) {
      if (!dx[i].defined()) continue;
      if (axes_.role(entry.inputs[i]).kind == SampleRole::Batched) {
        add(batch_, entry.inputs[i], std::move(dx[i]));
        continue;
      }
      // A parameter that was expanded over the batch: each sample's gradient is zero outside its own part.
      for (std::int64_t n = 0; n < std::ssize(each_); ++n) {
        add(each_[n], entry.inputs[i], only_sample(dx[i], axes_.input_axis(index, i), n));
      }
    }
  }

  // Nothing is known of this hook, so it gets whole tensors, once for each sample, with the rest of dy set to zero.
  // If it then gives a gradient to another sample, the op mixes them.
  void run_unknown(std::int64_t index, const std::vector<Tensor>& saved, const std::vector<Tensor>& dy,
                   std::int64_t axis) {
    const TapeEntry& entry = tape_.entries[index];
    const Recording::Step& step = tape_.steps[index];
    for (std::int64_t n = 0; n < std::ssize(each_); ++n) {
      std::vector<Tensor> own = dy;
      for (Tensor& gradient : own) gradient = only_sample(gradient, axis, n);
      std::vector<Tensor> dx = batch_.call_hook(entry, step.hook, saved, own, batch_.needs_of(entry));
      for (std::size_t i = 0; i < dx.size(); ++i) {
        if (!dx[i].defined()) continue;
        const SampleRole& role = axes_.role(entry.inputs[i]);
        const bool is_batched = role.kind == SampleRole::Batched;
        if (is_batched && count_nonzero(dx[i]) != count_nonzero(part_of(dx[i], role.axis, n)))
          axes_.refuse_mixing(index);
        add(is_batched ? batch_ : each_[n], entry.inputs[i], std::move(dx[i]));
      }
    }
  }

  // A saved tensor that is neither an input nor an output, such as a norm's statistics, is laid out like the output.
  std::int64_t saved_axis(std::int64_t index, std::size_t k, std::int64_t output_axis) const {
    const Shape& inputs = tape_.entries[index].inputs;
    const std::int64_t id = tape_.steps[index].saved_ids[k];
    const auto input = std::ranges::find(inputs, id);
    return id >= 0 && input != inputs.end() ? axes_.input_axis(index, input - inputs.begin()) : output_axis;
  }

  // An axis of size 1 is shared by all samples, as in a batch norm's statistics.
  Tensor part_of(const Tensor& x, std::int64_t axis, std::int64_t n) const {
    if (!x.defined() || axis < 0 || x.size(axis) == 1) return x;
    const std::int64_t size = x.size(axis) / std::ssize(each_);
    return x.slice(axis, n * size, (n + 1) * size);
  }

  Tensor only_sample(const Tensor& x, std::int64_t axis, std::int64_t n) const {
    Tensor masked = zeros_like(x);
    kernels::copy(part_of(masked, axis, n), part_of(x, axis, n));
    return masked;
  }

  static double count_nonzero(const Tensor& x) {
    const Tensor is_nonzero = kernels::map(kernels::Formula::NotEqual, {x, 0.0});
    return kernels::reduce(kernels::Fold::Sum, is_nonzero, Shape(x.dim(), 1)).item();
  }

  static void add(BackwardPass& pass, std::int64_t id, Tensor gradient) {
    if (gradient.defined()) pass.accumulate(pass.grads[id], std::move(gradient));
  }

  Recording& tape_;
  const SampleAxes& axes_;
  BackwardPass batch_;              // holds the gradients of batched values and of totals
  std::vector<BackwardPass> each_;  // holds each sample's gradients of the shared values
};

}  // namespace

std::vector<Tensor> Tape::per_sample_grads(const Tensor& loss, const std::vector<Tensor>& parameters,
                                           const PerSampleOptions& options) {
  Recording& tape = *recording_;
  check_recorded("per_sample_grads", tape, loss);
  check_loss("per_sample_grads", loss, "take its sum");
  if (options.batch.defined() && options.batch.dim() == 0) fail("per_sample_grads: the batch needs an axis, but is ()");
  const std::int64_t batch =
      options.batch.defined() ? checked_inputs("per_sample_grads, batch", tape, {options.batch})[0] : -1;
  const std::vector<std::int64_t> ids = checked_inputs("per_sample_grads", tape, parameters);
  for (std::size_t i = 0; i < ids.size(); ++i) {
    if (!tape.values[ids[i]].is_leaf) fail("per_sample_grads: parameter {} is the result of an op, not a leaf", i);
  }
  const BackwardPass whole(tape, values_after(tape, ids));
  if (batch >= 0 && whole.needed[batch]) fail("per_sample_grads: the batch must not depend on the parameters");
  const std::int64_t root = checked_root("per_sample_grads", tape, loss, loss, whole.needed);
  const SampleAxes axes(tape, root, whole.needed, batch);

  const RunningHooks unrecorded(nullptr);
  PerSamplePass pass(whole, axes);
  pass.walk(root, ones_like(loss));
  std::vector<Tensor> stacks;
  for (auto id = ids.begin(); id != ids.end(); ++id) {
    const auto first = std::find(ids.begin(), id, *id);  // a parameter may be listed twice
    stacks.push_back(first == id ? pass.take_gradients(*id) : stacks[first - ids.begin()].clone());
  }
  return stacks;
}

}  // namespace voxgrad
