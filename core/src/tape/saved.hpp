// The tensors that an op saves for its hook. `record` packs them, and a backward pass unpacks them.
#pragma once
#include <cstdint>
#include <functional>
#include <memory>
#include <vector>
#include <voxgrad/tape.hpp>

#include "observer.hpp"

namespace voxgrad {

class Saved {
 public:
  virtual ~Saved() = default;

  /// The tensors, with the values that they had when they were packed. Throws in the entry's name if those are lost.
  virtual std::vector<Tensor> unpack(const TapeEntry& entry) = 0;
  /// Throws if it is known already that they are lost.
  virtual void check(const TapeEntry& entry) const = 0;
  /// The memory that it holds.
  virtual std::int64_t bytes() const = 0;
};

using Pack = std::function<std::unique_ptr<Saved>(std::vector<Tensor> tensors)>;

/// The usual way to pack: it holds on to the tensors. advanced/recompute.cpp has another.
std::unique_ptr<Saved> keep(std::vector<Tensor> tensors);

/// For each of `saved`, the id of the call's input or output that it is, or -1. Second derivatives flow through those.
std::vector<std::int64_t> ids_of_saved(const std::vector<Tensor>& saved, const OpCall& call, const TapeEntry& entry);

}  // namespace voxgrad
