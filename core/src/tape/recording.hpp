// What a Tape holds: two flat lists. Values stand for tensors, and entries for the ops between them. Entries name
// values by id and tensors never point at entries, so there is no graph to free recursively and no cycle to leak.
//
// record.cpp appends to the lists, and backward.cpp walks them in reverse. Those two are the whole tape.
#pragma once
#include <cstdint>
#include <deque>
#include <unordered_map>
#include <vector>
#include <voxgrad/tape.hpp>

#include "storage/tensor_impl.hpp"
#include "tape/guards.hpp"
#include "tape/saved.hpp"

namespace voxgrad {

struct Recording {
  /// The working part of a value.
  struct Slot {
    Tensor leaf = {};          // the parameter that it stands for, if it is one
    GradientHooks hooks = {};  // from `register_hook` on a result
  };

  /// The working part of an entry. It is dropped when backward has passed.
  struct Step {
    BackwardHook hook = {};
    std::unique_ptr<Saved> saved = {};
    std::vector<std::int64_t> saved_ids = {};  // the value that each saved tensor is, or -1
    bool higher_order = false;                 // the hook can itself be differentiated
  };

  std::uint64_t serial = next_serial();
  std::vector<TapeValue> values;
  std::vector<Slot> slots;  // one for each value
  std::vector<TapeEntry> entries;
  std::deque<Step> steps;  // one for each entry; a deque, because a hook may append while it runs
  std::unordered_map<std::uint64_t, std::int64_t> outsiders;  // ids of the tensors that no entry made, by serial
  Pack pack = keep;                                           // how it stores what ops save
  Tape::Watcher watcher;
  bool has_run = false;
  TapeNotes notes;

  /// The one that records on this thread, or null.
  static Recording* current();
  /// The live recording on this thread that `tensor` is a result of, or null.
  static Recording* that_made(const Tensor& tensor);

  void append(const OpCall& call, RecordOptions options, BackwardHook hook);
  std::int64_t id_of(const Tensor& tensor);
  std::int64_t add_value(const Tensor& tensor, bool requires_grad, bool is_leaf);
};

}  // namespace voxgrad
