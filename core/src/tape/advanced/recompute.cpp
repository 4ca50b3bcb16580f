// Activation checkpointing. A checkpointed function is recorded like any other code, so gradients and hooks are those
// of the plain call. Only the tensors that its ops save are dropped, and a checksum is kept of each. When a backward
// pass needs them, the function runs again on a scratch tape, and the tensors that are saved there take their place.
// If the function read anything that has changed meanwhile, the checksums show it.
#include "recompute.hpp"

#include <algorithm>
#include <voxgrad/name_scope.hpp>

#include "fail.hpp"
#include "kernels/copy.hpp"
#include "layout.hpp"
#include "op_timing.hpp"
#include "tape/backward_pass.hpp"

namespace voxgrad {
namespace {

std::vector<std::size_t> checksums_of(const std::vector<Tensor>& tensors) {
  std::vector<std::size_t> sums;
  for (const Tensor& tensor : tensors) {
    if (!tensor.defined()) {
      sums.push_back(0);
      continue;
    }
    Tensor dense = tensor;
    if (!is_dense(tensor)) kernels::copy(dense = empty_like(tensor), tensor);
    const TensorImpl& impl = TensorImpl::of(dense);
    const std::byte* const first = impl.storage->bytes + impl.offset * size_of(impl.dtype);
    sums.push_back(checksum({first, first + dense.numel() * size_of(impl.dtype)}));
  }
  return sums;
}

/// Gives a variable another value until the end of a scope.
template <class T>
class Override {
 public:
  Override(T& variable, T value) : variable_(variable), before_(std::exchange(variable, value)) {}
  ~Override() { variable_ = before_; }

 private:
  T& variable_;
  T before_;
};

/// Runs `work`, and then puts back the values of all tensors that existed before and that it wrote to. So the running
/// statistics of a batch norm move only once, whichever module it belongs to.
void undo_writes_of(const std::function<void()>& work) {
  std::vector<std::pair<Tensor, Tensor>> originals;
  const std::function<void(const Tensor&)> keep_original = [&, start = next_serial()](const Tensor& tensor) {
    const auto is_known = [&](const auto& original) { return original.first.is_same(tensor); };
    if (TensorImpl::of(tensor).storage->serial > start || std::ranges::any_of(originals, is_known)) return;
    const Tensor values = empty_like(tensor);
    kernels::copy(values, tensor);
    originals.emplace_back(tensor, values);
  };
  {
    const Override watching(TensorImpl::before_write, &keep_original);
    work();
  }
  for (auto original = originals.rbegin(); original != originals.rend(); ++original) {
    kernels::copy(original->first, original->second);
  }
}

[[noreturn]] void refuse_second_run(const TapeEntry& checkpoint, const TapeEntry& entry) {
  fail(
      "backward: {} ran its function again, but {} was not given the same values. Something that the function reads "
      "has changed since the first run, such as a tensor or a variable that it captures, or a Generator of your own",
      describe_op(checkpoint.name, checkpoint.scope), describe_op(entry.name, entry.scope));
}

}  // namespace

Tensor record_without_saving(const std::function<Tensor()>& first_run, std::vector<Tensor> kept,
                             std::function<void(const std::vector<Tensor>& kept)> second_run) {
  Recording& tape = *Recording::current();
  const std::int64_t index = std::ssize(tape.entries);
  Recording::Step& step =
      tape.steps.emplace_back(Recording::Step{.saved = std::move(kept), .rerun = std::move(second_run)});
  tape.drop_saved(step);  // if this checkpoint is inside another
  tape.entries.push_back({.name = "checkpoint",
                          .scope = NameScope::current(),
                          .saved_bytes = static_cast<std::int64_t>(profile::bytes_of(step.saved))});
  const Override open(tape.open_checkpoint, index);
  Tensor y = first_run();
  Recording::note_versions(step);
  if (std::ssize(tape.entries) == index + 1) {  // nothing needs a gradient
    tape.entries.pop_back();
    tape.steps.pop_back();
  }
  return y;
}

void Recording::drop_saved(Step& step) const {
  if (open_checkpoint < 0 || step.saved.empty()) return;
  step.checkpoint = open_checkpoint;
  if (!is_rerun) step.checksums = checksums_of(step.saved);
  step.saved.clear();
}

void Recording::restore_saved(std::int64_t index) {
  const std::int64_t checkpoint = steps[index].checkpoint;
  if (checkpoint < 0 || !steps[index].saved.empty()) return;
  restore_saved(checkpoint);

  const double start = profile::now();
  Recording scratch;
  scratch.is_rerun = true;
  undo_writes_of([&] {
    const RunningHooks recording(&scratch);
    steps[checkpoint].rerun(steps[checkpoint].saved);
  });

  std::erase_if(scratch.steps, [](const Step& step) { return step.saved.empty(); });
  for (std::int64_t own = checkpoint + 1; own <= index; ++own) {
    if (steps[own].checkpoint != checkpoint) continue;
    if (scratch.steps.empty() || checksums_of(scratch.steps.front().saved) != steps[own].checksums) {
      refuse_second_run(entries[checkpoint], entries[own]);
    }
    steps[own].saved = std::move(scratch.steps.front().saved);
    note_versions(steps[own]);
    scratch.steps.pop_front();
  }
  profile::count("checkpoint", entries[checkpoint].scope, /*backward=*/true, start, 0);
}

}  // namespace voxgrad
