// What keeps a wrong gradient from being silent. A first reader can skip this file.
#pragma once
#include <cstdint>
#include <optional>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "observer.hpp"

namespace voxgrad {

/// What the guards and advanced/ note about a tape.
struct TapeNotes {
  std::unordered_map<std::int64_t, std::string> objections;  ///< by entry: why no gradient may pass through it
  std::unordered_set<std::int64_t> moved_first_axes;         ///< the values whose first axis is not their own
  bool has_recorded_hooks = false;                           ///< `create_graph` has been used
  int open_checkpoints = 0;
  bool is_rerun = false;  ///< the tape only collects what a checkpointed function saves in its second run
};

/// Marks an op's results. If it is the last entry of the current tape, this also notes what is wrong with its inputs.
void guard(const OpCall& call, bool is_recorded);

/// Throws if copying from `source` would lose its gradient.
void check_copy_source(const Tensor& source);

/// The tape that this thread's ops are meant for: its innermost, or in a task the caller's. Null if a NoGrad comes
/// first, and none if there is neither.
std::optional<Recording*> innermost_tape();

/// Throws unless `loss` has one element.
void check_loss(const std::string& who, const Tensor& loss, const char* advice);
void check_gradient(const std::string& who, const Tensor& gradient, const TapeValue& value);

/// The id of `y`. Throws unless `who` can find right gradients for the `needed` values, from the gradient `dy` of `y`.
std::int64_t checked_root(const std::string& who, const Recording& tape, const Tensor& y, const Tensor& dy,
                          const std::vector<bool>& needed);
/// The first of those checks: that `y` is on this tape, and that the tape is usable.
void check_recorded(const std::string& who, const Recording& tape, const Tensor& y);
/// The ids of tensors whose gradients `who` was asked for. Throws if one requires none.
std::vector<std::int64_t> checked_inputs(const std::string& who, Recording& tape, const std::vector<Tensor>& inputs);

}  // namespace voxgrad
