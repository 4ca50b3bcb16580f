#include "spatial/blend.hpp"

#include "checks.hpp"
#include "kernels/axis_split.hpp"
#include "op_descriptor.hpp"

namespace voxgrad {
namespace {

// Reshapes x to (N, C, D, H, W). Its last `count` axes stay last, any others of D, H and W get size 1, the axis before
// them becomes C, and all that are left merge into N.
Tensor as_volume(const Tensor& x, std::int64_t count) {
  const std::int64_t others = x.dim() - count;
  const auto first = x.shape().begin();
  Shape shape = {others == 0 ? 1 : count_elements({first, first + others - 1}), others == 0 ? 1 : x.size(others - 1)};
  shape.insert(shape.end(), 3 - count, 1);
  shape.insert(shape.end(), first + others, x.shape().end());
  return x.detach().reshape(shape);
}

}  // namespace

// y = M x for a sparse matrix M, so dx = M^T dy.
Tensor blend(const OpDescriptor& op, const Tensor& x, const std::vector<kernels::AxisWindows>& last_axes,
             const OpSettings& settings, Shape order) {
  const OpScope scope(op);
  const std::int64_t count = std::ssize(last_axes);
  kernels::Windows windows;
  windows.fill({.input_size = 1, .taps = {{kernels::Tap{}}}});
  std::ranges::copy(last_axes, windows.end() - count);
  Shape shape(x.shape().begin(), x.shape().end() - count);
  for (const kernels::AxisWindows& axis : last_axes) shape.push_back(std::ssize(axis.taps));

  const Tensor volume = as_volume(x, count).to(working_dtype(x.dtype()));
  if (order.empty()) order = kernels::volume_order(volume);
  const Tensor y = kernels::blend_windows(volume, windows, order).to(x.dtype()).reshape(shape);
  return record(op, {x}, y, {.settings = settings}, [windows, count, order](Backward& back) {
    static constexpr OpDescriptor transpose_op = {"blend_grad"};
    const kernels::Windows back_windows = transposed(windows);
    back.give(0, blend(transpose_op, back.dy(), {back_windows.end() - count, back_windows.end()}, {}, order));
  });
}

}  // namespace voxgrad
