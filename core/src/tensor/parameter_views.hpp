// A view or a conversion of a parameter may be made before a tape, or be kept from one tape to the next.
#pragma once
#include <voxgrad/tape.hpp>

#include "fail.hpp"
#include "storage/tensor_impl.hpp"
#include "tape/guards.hpp"

namespace voxgrad {

/// Whether a NoGrad is in force.
inline bool is_paused() { return innermost_tape() == std::optional<Recording*>(nullptr); }

/// Returns `y`, which is `retake(base)`. If `base` is a parameter or is linked to one, later tapes can then record y.
template <class Retake>
Tensor linked_to(const Tensor& base, Tensor y, const Retake& retake) {
  const TensorImpl& source = TensorImpl::of(base);
  if (!(source.collects_grad || source.retake) || !is_floating_point(y.dtype()) || is_paused()) return y;
  TensorImpl& linked = TensorImpl::of(y);
  const bool is_copy = linked.storage != source.storage;
  if (is_copy && is_grad_enabled()) return y;  // a result like any other
  linked.base = base;
  linked.marks.watch = is_copy ? Watch(y) : source.marks.watch;
  // A copy does not follow the updates of its parameter, so training through it would go nowhere.
  linked.retake = [retake, original = is_copy ? Watch(base) : Watch()](const Tensor& same) {
    if (original.has_changed(same)) {
      fail(
          "Tape: a parameter {} was reshaped or converted into a copy before this tape, and has changed since; convert "
          "it again under each tape, or detach() the copy if a constant is what you mean",
          to_string(same.shape()));
    }
    return retake(same);
  };
  return y;
}

}  // namespace voxgrad
