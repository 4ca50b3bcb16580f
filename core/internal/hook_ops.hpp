// Recorded ops that are not public, but that the backward hooks of built-in ops are written in.
#pragma once
#include <functional>
#include <voxgrad/tape.hpp>

namespace voxgrad {

/// Undoes broadcasting: sums x over the axes that `shape` lacks or has as 1. Returns x if there are none.
Tensor sum_to(const Tensor& x, const Shape& shape);

/// The gradient of `f` at x, given that of its result, with the computation recorded. An op with a fused kernel uses it
/// under `create_graph`, where `f` is the same formula in plain ops.
Tensor recorded_gradient(const std::function<Tensor(const Tensor& x)>& f, const Tensor& x, const Tensor& dy);

/// For an op that did not save its input `i`, but can work it out again: those `values`, as that recorded input.
Tensor as_input(const Backward& back, std::int64_t i, const Tensor& values);

}  // namespace voxgrad
