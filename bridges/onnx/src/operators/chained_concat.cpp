#include "operators/chained_concat.hpp"

#include <algorithm>
#include <voxgrad/rearrange.hpp>

#include "kernels/copy.hpp"
#include "layout.hpp"
#include "observer.hpp"
#include "op_descriptor.hpp"

namespace voxgrad::onnx_bridge {
namespace {

/// The room is guessed from one Concat's channels, so it is held to this multiple of the result's.
constexpr std::int64_t most_room = 4;

Shape with_channels(Shape shape, std::int64_t channels) {
  shape[1] = channels;
  return shape;
}

Tensor append_channels(const Tensor& x, const Tensor& added, ChainLink link) {
  static constexpr OpDescriptor op = {"cat"};
  const OpScope scope(op);
  const Shape order = channels_last_order(x.dim());
  const std::int64_t channels = x.size(1) + added.size(1);
  const std::int64_t pitch = x.strides().back();
  const bool has_room =
      link.extends && pitch >= channels && x.strides() == dense_strides(with_channels(x.shape(), pitch), order);
  const std::int64_t room = std::min(link.later * added.size(1), most_room * channels);
  const Tensor base = has_room ? x : empty_in_order(with_channels(x.shape(), channels + room), order, x.dtype());
  const Tensor y = as_strided(base, with_channels(x.shape(), channels), base.strides());
  if (!has_room) kernels::copy(y.slice(1, 0, x.size(1)), x);
  kernels::copy(y.slice(1, x.size(1), channels), added);
  return record(op, {x, added}, y, {}, nullptr);  // no tape is recording, but a profiler may be
}

}  // namespace

Tensor chained_concat(const Inputs& in, ChainLink link) {
  const Tensor& x = in[0];
  const bool is_channels_last = x.dim() > 3 && x.size(1) > 1 && x.strides()[1] == 1 && x.size(-1) > 1;
  const bool fits = is_channels_last && in[1].dim() == x.dim() && in[1].dtype() == x.dtype() &&
                    with_channels(in[1].shape(), x.size(1)) == x.shape();
  const bool may_share = !is_grad_enabled() && may_fuse() && !in.folds;
  return fits && may_share ? append_channels(x, in[1], link) : cat(in.tensors, 1);
}

}  // namespace voxgrad::onnx_bridge
