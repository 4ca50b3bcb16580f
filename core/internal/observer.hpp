// The tools that watch a thread at work: the profiler, anomaly detection, the trace and `summary`.
#pragma once
#include <atomic>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>
#include <voxgrad/tape.hpp>

#include "modes.hpp"

namespace voxgrad {

/// An op that has run, whether or not a tape has recorded it.
struct OpCall {
  std::string_view name;
  const OpDescriptor* descriptor;  ///< null for a user's op
  const std::vector<Tensor>& inputs;
  const std::vector<Tensor>& outputs;  ///< as the op computed them
  const std::vector<Tensor>& results;  ///< the handles to those that `record` returns
  const OpSettings& settings;

  /// Whether it only shows its inputs' elements in another way.
  bool is_view() const;
};

/// A backward hook that has run.
struct HookCall {
  const TapeEntry& entry;
  const std::vector<Tensor>& saved;
  const std::vector<Tensor>& dy;
  const std::vector<Tensor>& dx;
};

/// While it lives, it is told what its thread does. That includes the tasks of a `parallel_for`, so several threads may
/// call it at once.
class Observer {
 public:
  Observer();
  virtual ~Observer();
  Observer(const Observer&) = delete;
  Observer& operator=(const Observer&) = delete;

  /// Whether it must see each layer and op by itself, so that none may be fused.
  virtual bool needs_each_op() const { return true; }

  /// A hook, or an op that has an `OpScope`, begins.
  virtual void on_begin() {}
  /// `is_step` is true for the ops inside an `OpScope` or a hook.
  virtual void on_op(const OpCall& /*call*/, bool /*is_step*/) {}
  virtual void on_hook(const HookCall& /*call*/) {}

  /// A module is called, and returns. `parameters` counts its trainable numbers.
  virtual void on_enter(const std::string& /*name*/, const std::string& /*type*/, std::int64_t /*parameters*/) {}
  virtual void on_leave(const Tensor& /*y*/) {}

  virtual void on_allocate(const Tensor& /*tensor*/) {}
  /// The tensor is about to be written to.
  virtual void on_write(const Tensor& /*tensor*/) {}
  /// Its elements are read by `how`, which is no op.
  virtual void on_read(const Tensor& /*tensor*/, std::string_view /*how*/) {}
  /// Code has asked for a tensor's shape, one of its sizes or their product.
  virtual void on_sizes(std::span<const std::int64_t> /*sizes*/, CallSite /*site*/) {}

  /// In the whole process. Mostly there are none, and then an event costs one test.
  static inline std::atomic<int> alive = 0;
};

/// Calls `tell(observer)` for each one that watches this thread.
template <class Tell>
void for_each_observer(const Tell& tell) {
  if (Observer::alive.load(std::memory_order_relaxed) == 0) return;
  for (const Modes* own = &modes(); own != nullptr; own = own->caller) {
    for (Observer* observer : own->observers) tell(*observer);
  }
}

// How the tape tells the observers that an op has run, and that a hook begins and has run.
void announce(const OpCall& call);
void announce_begin();
void announce(const HookCall& call, const Tape::Watcher& watcher);

/// Whether no observer needs each op.
bool may_fuse();

/// Whether this thread is inside an `OpScope` or a backward hook.
inline bool is_inside_op() { return modes().op_scope != nullptr; }

/// For library code that takes other steps at other sizes, as `chunk` does: an export cannot follow `op` along this
/// axis, any more than it can a user's own arithmetic on `x.size(axis)`.
inline std::int64_t deciding_size(const char* op, const Tensor& x, std::int64_t axis) {
  return x.size(axis, CallSite({}, op, 0));
}

/// "conv3d in encoder.0.conv1"
std::string describe_op(std::string_view op, const std::string& scope);
inline std::string describe_op(const TapeEntry& entry) { return describe_op(entry.name, entry.scope); }

}  // namespace voxgrad
