// A strided convolution as an unstrided one on more channels. Along one axis, with a stride of 2 and a kernel of 4:
//
//   x   x0 x1 x2 x3 x4 x5 ...    ->    channel 0:  x0 x2 x4 ...        channel 1:  x1 x3 x5 ...
//   w   w0 w1 w2 w3              ->                w0 w2                           w1 w3
//
// A 7x7x7 layer at stride 2 on one channel so becomes a 4x4x4 layer on eight, which fills the vectors and which
// Winograd's algorithm can do. It costs a copy of x, so it pays where x has few channels.
#pragma once
#include "kernels/conv/problem/problem.hpp"
#include "kernels/conv/problem/workspace.hpp"

namespace voxgrad::kernels {

class SpaceToDepth {
 public:
  /// Whether the convolution is strided and dense, and undilated wherever it is strided.
  static bool serves(const Problem<float>& problem);

  /// Whether the new kernel has no taps but those of the old one. Otherwise it is filled up with zeros.
  static bool is_exact(const PlainConv& conv);

  SpaceToDepth(const Problem<float>& problem, Workspace& workspace);

  /// The unstrided problem. Its x and its weight are copies in the workspace.
  const Problem<float>& inner() const { return inner_; }

  /// Makes the copies that the inner problem reads. The weights can be left out if they have been packed before.
  void before(bool has_weights) const;
  /// Moves its result to where the outer problem wants it.
  void after() const;

  /// What the copies cost, in cycles of one core.
  double cycles() const;

 private:
  template <class Body>
  void for_each_pair(const View<float>& outer, const View<float>& inner, Int3 pad, bool clears, const Body& body) const;

  const Problem<float>& outer_;
  Problem<float> inner_;
};

}  // namespace voxgrad::kernels
