#pragma once
#include <cstdint>
#include <vector>
#include <voxgrad/autocast.hpp>

#include "tape/op_scope.hpp"
#include "tape/recording.hpp"

namespace voxgrad {

/// One walk through a tape in reverse, from the value `start`, its root. It holds the gradients that have been found so
/// far.
class BackwardPass {
 public:
  enum class Mode {
    Final,        ///< frees the saved tensors as it passes them
    Repeatable,   ///< leaves the tape as it is
    CreateGraph,  ///< the same, and the hooks' ops are recorded on the tape
  };

  /// `is_needed` says which values' gradients are worth computing. Throws if the pass could not be trusted.
  BackwardPass(Recording& recording, std::int64_t start, std::vector<bool> is_needed, Mode kind);

  /// Runs every wanted entry, given the gradient of the root. Afterwards the leaves' gradients are complete.
  void walk(const Tensor& dy);
  /// Calls one entry's hook, and adds what it gives to its inputs' gradients.
  void run(std::int64_t index);
  /// A value's finished gradient, after the hooks that were registered on its tensor. Undefined if none has arrived.
  Tensor take_gradient(std::int64_t id);

  // The parts of `run`, which per-sample gradients put together in another way.
  std::vector<Tensor> take_dy(const TapeEntry& entry);
  std::vector<bool> needs_of(const TapeEntry& entry) const;
  std::vector<Tensor> call_hook(const TapeEntry& entry, const BackwardHook& hook, std::vector<Tensor> saved,
                                std::vector<Tensor> dy, std::vector<bool> needs) const;
  /// Frees what the entry saved, unless another pass may need it.
  void leave(std::int64_t index);

  /// `values` as input `i` of the entry whose hook was given `back`.
  static Tensor as_input(const Backward& back, std::int64_t i, const Tensor& values);

  /// sum += part. `sum` may be undefined.
  void accumulate(Tensor& sum, Tensor part) const;

  Recording& tape;
  const Mode mode;
  std::int64_t root;
  std::vector<bool> needed;   // for each value
  std::vector<bool> reached;  // for each value: whether the root depends on it
  std::vector<bool> wanted;   // for each entry: whether it lies between the root and a needed value
  std::vector<Tensor> grads;  // for each value: the sum of what has arrived so far
  std::unordered_map<std::int64_t, Tensor> results;  // the finished gradients of some recorded results, by id

 private:
  bool has_run_gradient_hooks_ = false;
};

/// While it lives, ops are recorded on `tape`, or on none if that is null, and count as steps of a backward hook.
class RunningHooks {
 public:
  explicit RunningHooks(Recording* tape) { Recording::live().push_back(tape); }
  ~RunningHooks() { Recording::live().pop_back(); }

 private:
  HookScope scope_;
  Autocast off_{DType::BFloat16, /*enabled=*/false};
};

/// For each value, whether it is one of `ids` or is computed from one.
std::vector<bool> values_after(const Recording& tape, const std::vector<std::int64_t>& ids);
/// The ids of tensors whose gradients `who` was asked for. Throws if one requires none.
std::vector<std::int64_t> checked_inputs(const std::string& who, Recording& tape, const std::vector<Tensor>& inputs);

}  // namespace voxgrad
