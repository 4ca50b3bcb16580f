// Leaving a norm, a `cat` or a 1x1x1 layer to the convolution that reads it; kernels/deferred.hpp says how. That saves
// a pass over memory, and in training the result's memory too.
#pragma once
#include <utility>
#include <voxgrad/autocast.hpp>
#include <voxgrad/tensor.hpp>

#include "layout.hpp"
#include "modes.hpp"
#include "observer.hpp"
#include "recompute.hpp"

namespace voxgrad {

/// While it lives, a norm, a `cat` of two volumes along the channels, or `fused_conv` may return a stand-in. Whoever
/// turns it on promises to hand that result to one of the convolutions, as its input, and to nothing else. A norm
/// without an activation may go to `sum_of_norms` instead, and `conv_before_rectifier` goes to its ReLU.
class Deferral {
 public:
  explicit Deferral(bool is_on) : was_on_(std::exchange(modes().defers, is_on)) {}
  ~Deferral() { modes().defers = was_on_; }
  Deferral(const Deferral&) = delete;
  Deferral& operator=(const Deferral&) = delete;

  /// Whether an op on x is to be deferred. A tensor that fits L2 is passed over too quickly for that to pay. A
  /// checkpoint keeps nothing anyway, and its two runs must do the same even if only one of them is observed.
  static bool applies_to(const Tensor& x) { return applies_to(x.shape(), x.dtype()); }
  static bool applies_to(const Shape& shape, DType dtype) {
    const bool is_large_volume = (shape.size() == 4 || shape.size() == 5) && count_elements(shape) >= 1 << 17;
    return modes().defers && is_large_volume && dtype == DType::Float32 && !Autocast::current() && may_fuse() &&
           !is_inside_checkpoint();
  }

 private:
  bool was_on_;
};

}  // namespace voxgrad
