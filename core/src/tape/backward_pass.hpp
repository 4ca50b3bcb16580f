#pragma once
#include <cstdint>
#include <vector>
#include <voxgrad/autocast.hpp>

#include "modes.hpp"
#include "tape/recording.hpp"

namespace voxgrad {

/// One walk through a tape in reverse. It holds the gradients that have been found so far. backward.cpp has the plain
/// pass, and those of advanced/ differ from it in the virtual functions.
class BackwardPass {
 public:
  BackwardPass(Recording& recording, std::vector<bool> is_needed)
      : tape(recording), needed(std::move(is_needed)), grads(tape.values.size()) {}
  virtual ~BackwardPass() = default;

  /// Calls one entry's hook, and adds what it gives to its inputs' gradients.
  void run(const TapeEntry& entry, Recording::Step& step);

  // The parts of `run`.
  std::vector<Tensor> take_dy(const TapeEntry& entry);
  std::vector<bool> needs_of(const TapeEntry& entry) const;
  virtual std::vector<Tensor> unpack(const TapeEntry& entry, Recording::Step& step) {
    return step.saved->unpack(entry);
  }
  std::vector<Tensor> call_hook(const TapeEntry& entry, const BackwardHook& hook, std::vector<Tensor> saved,
                                std::vector<Tensor> dy, std::vector<bool> needs) const;
  virtual void accumulate(Tensor& sum, Tensor part) const;
  virtual Tensor take_gradient(std::int64_t id);

  /// Whether the hooks' own ops are recorded.
  virtual bool is_recorded() const { return false; }
  /// `values` as input `i` of the entry whose hook was given `back`.
  static Tensor as_input(const Backward& back, std::int64_t i, const Tensor& values);

  Recording& tape;
  std::vector<bool> needed;   // for each value: whether its gradient is worth computing
  std::vector<Tensor> grads;  // for each value: the sum of what has arrived so far
};

/// While it lives, ops are recorded on `tape`, or on none if that is null, and count as steps of a backward hook.
class RunningHooks {
 public:
  explicit RunningHooks(Recording* tape) { modes().tapes.push_back(tape); }
  ~RunningHooks() { modes().tapes.pop_back(); }

 private:
  OpScope scope_{""};
  Autocast off_{DType::BFloat16, /*enabled=*/false};
};

/// Whether a gradient may be added to in place: nobody else can see it, and its elements do not repeat.
bool may_overwrite(const Tensor& gradient);

/// Passes a value's finished gradient through the hooks that `Tensor::register_hook` has put on its tensor.
Tensor after_registered_hooks(const BackwardPass& pass, std::int64_t id, Tensor gradient);

/// For each value, whether `root` is computed from it, or is it.
std::vector<bool> values_before(const Recording& tape, std::int64_t root);
/// For each value, whether it is one of `ids` or is computed from one.
std::vector<bool> values_after(const Recording& tape, const std::vector<std::int64_t>& ids);
/// A second derivative that is zero, such as ReLU's, is never computed. This gives zeros to the parameters it would
/// reach.
void add_zero_second_derivatives(BackwardPass& pass, std::int64_t root);

}  // namespace voxgrad
