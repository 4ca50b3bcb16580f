// What a Tape holds: two flat lists. Values stand for tensors, and entries for the ops between them. Entries name
// values by id and tensors never point at entries, so there is no graph to free recursively and no cycle to leak.
//
// record.cpp appends to the lists, and backward.cpp walks them in reverse. Those two are the whole tape. guards.cpp
// holds what they call to refuse a gradient that would be wrong, and a first reader can skip it, as well as advanced/.
#pragma once
#include <cstdint>
#include <deque>
#include <unordered_map>
#include <vector>
#include <voxgrad/tape.hpp>

#include "storage/tensor_impl.hpp"

namespace voxgrad {

struct Recording {
  /// The working part of a value.
  struct Slot {
    Tensor leaf = {};  // the parameter that it ends in, if this is one
    GradientHooks hooks = {};

    // For guards.cpp: the serial of a result's storage, and how often that had been written to when it was recorded.
    std::uint64_t storage = 0;
    std::int64_t writes = 0;
  };

  /// The working part of an entry. It is dropped when backward has passed.
  struct Step {
    BackwardHook hook = {};
    std::vector<Tensor> saved = {};
    std::vector<std::int64_t> saved_ids = {};  // the value that each saved tensor is, or -1
    bool higher_order = false;

    // For guards.cpp.
    std::vector<std::int64_t> versions = {};  // of the saved tensors, when they were saved
    std::int64_t overwritten_input = -1;      // the id of a result that had been written to when the op read it
    bool reads_grad = false;                  // an input is a constant that came from some leaf's `grad()`

    // For advanced/recompute.cpp.
    std::int64_t checkpoint = -1;             // the entry that can make the saved tensors again, if they are not kept
    std::vector<std::size_t> checksums = {};  // of those tensors
    std::function<void(const std::vector<Tensor>& saved)> rerun = {};  // of a checkpoint's own entry
  };

  std::uint64_t serial = next_serial();
  std::vector<TapeValue> values;
  std::vector<Slot> slots;  // one for each value
  std::vector<TapeEntry> entries;
  std::deque<Step> steps;  // one for each entry; a deque, because a hook may append while it runs
  std::unordered_map<std::uint64_t, std::int64_t> outsiders;  // ids of the tensors that no entry made, by serial
  Tape::Watcher watcher;
  bool has_run = false;
  bool has_recorded_hooks = false;    // `create_graph` has been used
  std::int64_t open_checkpoint = -1;  // the entry of the checkpoint whose function is running
  bool is_rerun = false;              // it only collects what a checkpointed function saves in its second run

  /// This thread's live tapes, innermost last. A NoGrad is a null among them.
  static std::vector<Recording*>& live();
  /// The one that records on this thread, or null.
  static Recording* current();
  /// The live recording on this thread that `tensor` is a result of, or null.
  static Recording* that_made(const Tensor& tensor);

  // record.cpp
  std::int64_t id_of(const std::string& op, const Tensor& tensor);
  std::int64_t add_value(const Tensor& tensor, bool requires_grad, bool is_leaf);
  /// A new handle to `tensor` that this tape takes to be value `id`.
  Tensor as_value(const Tensor& tensor, std::int64_t id) const;

  // guards.cpp
  void note_state(const TapeEntry& entry, Step& step, const std::vector<Tensor>& inputs,
                  const std::vector<Tensor>& outputs);
  static void note_versions(Step& step);
  void check_entry(std::int64_t index) const;
  /// Checks that `who` may start a backward pass at `y`, and returns its id.
  std::int64_t checked_root(const std::string& who, const Tensor& y);

  // advanced/recompute.cpp
  void drop_saved(Step& step) const;
  void restore_saved(std::int64_t index);
};

// guards.cpp
void pass_on_grad_mark(const std::vector<Tensor>& inputs, const std::vector<Tensor>& results);
void check_gradient(const std::string& who, const Tensor& gradient, const TapeValue& value);

}  // namespace voxgrad
