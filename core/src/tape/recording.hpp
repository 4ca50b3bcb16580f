// What a Tape holds: two flat lists. Values stand for tensors, and entries for the ops between them. Entries name
// values by id and tensors never point at entries, so there is no graph to free recursively and no cycle to leak.
//
// record.cpp appends to the lists; backward.cpp walks them in reverse.
#pragma once
#include <cstdint>
#include <unordered_map>
#include <vector>
#include <voxgrad/tape.hpp>

#include "storage/tensor_impl.hpp"

namespace voxgrad {

struct Recording {
  /// The working part of a value.
  struct Slot {
    Tensor grad = {};  // the sum of what has arrived so far
    Tensor leaf = {};  // the parameter that it ends in, if this is one
    GradientHooks hooks = {};
  };

  /// The working part of an entry. It is dropped when backward has passed.
  struct Step {
    BackwardHook hook = {};
    std::vector<Tensor> saved = {};
    std::vector<std::int64_t> versions = {};  // of the saved tensors, when they were saved
  };

  std::uint64_t serial = 0;
  std::vector<TapeValue> values;
  std::vector<Slot> slots;  // one for each value
  std::vector<TapeEntry> entries;
  std::vector<Step> steps;                                    // one for each entry
  std::unordered_map<std::uint64_t, std::int64_t> outsiders;  // ids of the tensors that no entry made, by serial
  Tape::Watcher watcher;
  bool has_run = false;

  /// The one that records on this thread, or null.
  static Recording* current();
  /// Whether a NoGrad is in force.
  static bool is_paused();
  /// Whether this thread is inside a backward hook, whose ops count as part of that hook.
  static bool is_in_backward();
  /// The live recording on this thread that `tensor` is a result of, or null.
  static Recording* that_made(const Tensor& tensor);

  // record.cpp
  std::int64_t id_of(const std::string& op, const Tensor& tensor);
  std::int64_t add_value(const Tensor& tensor, bool requires_grad, bool is_leaf);

  // backward.cpp
  void backward(std::int64_t root, const Tensor& dy);
  std::vector<bool> entries_behind(std::int64_t root) const;
  void check_saved(std::int64_t index) const;
  void run(std::int64_t index);
  Tensor take_gradient(std::int64_t id);
};

}  // namespace voxgrad
