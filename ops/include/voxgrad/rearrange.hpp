// Ops that move elements without changing them. They take any dtype.
#pragma once
#include <cstdint>
#include <optional>
#include <vector>
#include <voxgrad/arguments.hpp>

namespace voxgrad {

/// Joins tensors along `axis`. Their other sizes agree, and so do their dtypes unless all are floats.
Tensor cat(const std::vector<Tensor>& tensors, std::int64_t axis = 0);
/// Joins tensors of one shape along a new axis.
Tensor stack(const std::vector<Tensor>& tensors, std::int64_t axis = 0);

/// Views of `x` along `axis`: of the listed sizes, or all of one size but for a smaller last.
std::vector<Tensor> split(const Tensor& x, const OneOrMany<std::int64_t>& sizes, std::int64_t axis = 0);
/// `split` into at most `chunks` parts.
std::vector<Tensor> chunk(const Tensor& x, std::int64_t chunks, std::int64_t axis = 0);

/// A copy of `x` with `source` in the place of `x.slice(axis, start, end, step)`: assignment to a slice, but
/// differentiable. No `end` means the end of the axis.
Tensor slice_scatter(const Tensor& x, const Tensor& source, std::int64_t axis = 0, std::int64_t start = 0,
                     std::optional<std::int64_t> end = {}, std::int64_t step = 1);

/// Merges the axes from `start_axis` to `end_axis`, both included.
Tensor flatten(const Tensor& x, std::int64_t start_axis = 0, std::int64_t end_axis = -1);

/// A copy with these axes reversed.
Tensor flip(const Tensor& x, const Axes& axes);

/// A copy whose elements have moved `shifts[i]` places along `axes[i]`, coming round again at the end. With no axes,
/// all elements move in logical order.
Tensor roll(const Tensor& x, const OneOrMany<std::int64_t>& shifts, const Axes& axes = {});

/// `repeats[i]` copies of `x`, end to end along axis i. More counts than axes add axes in front. To repeat an axis of
/// size 1, `expand` and broadcasting need no copy.
Tensor repeat(const Tensor& x, const Shape& repeats);

enum class PadMode {
  Constant,   ///< v v | a b c | v v
  Reflect,    ///< c b | a b c | b a
  Replicate,  ///< a a | a b c | c c
  Circular,   ///< b c | a b c | a b
};

struct PadOptions {
  PadMode mode = PadMode::Constant;
  double value = 0;  ///< for `Constant`
};

/// Pads the last axes. `amounts` starts at the last one: {W front, W back, H front, H back, ...}. Negative ones crop.
Tensor pad(const Tensor& x, const Shape& amounts, const PadOptions& options = {});

}  // namespace voxgrad
