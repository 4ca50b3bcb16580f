#include <algorithm>
#include <optional>
#include <voxgrad/arithmetic.hpp>
#include <voxgrad/conv.hpp>
#include <voxgrad/rearrange.hpp>

#include "deferral.hpp"
#include "fused_conv.hpp"
#include "layout.hpp"
#include "operators/fused.hpp"
#include "operators/window.hpp"

namespace voxgrad::onnx_bridge {
namespace {

// Conv or ConvTranspose: x, a weight and a bias, and after those what was fused with it: the four inputs of a batch
// norm, a residual, and the amounts of a Pad in front of it.
class Convolution {
 public:
  explicit Convolution(NodeReader& node)
      : is_transposed_(node.op() == "ConvTranspose"),
        window_(node),
        groups_(node.integer("group", 1)),
        output_padding_(is_transposed_ ? window_sizes(node, "output_padding", 0) : Shape()),
        output_shape_(is_transposed_ ? window_sizes(node, "output_shape", 1) : Shape()),
        norm_(node.is_fused() ? std::optional(BatchNormalization(node, 3)) : std::nullopt),
        activation_(node) {}

  Tensor operator()(const Inputs& in) const {
    const std::int64_t rank = in[0].dim();
    if (in[1].dim() != rank || (in.has(2) && in[2].dim() != 1)) {
      fail("input {} needs a weight of as many axes and a bias of one, but the weight is {}", to_string(in[0].shape()),
           to_string(in[1].shape()));
    }
    const Shape pads = in.integers(8);
    const bool takes_pads = in.has(8) && !window_.is_same() && only_adds_voxels(pads, rank);
    const Tensor x = as_volume(in.has(8) && !takes_pads ? padded({{in[0], in[8]}}, PadMode::Constant) : in[0]);
    const Tensor weight = as_volume(in[1]);
    Window window = is_transposed_ ? transposed_window(extent_of(x), rank, extent_of(weight))
                                   : window_.over(extent_of(x), rank, extent_of(weight));
    for (std::int64_t axis = 2; axis < rank && takes_pads; ++axis) {
      window.front[axis + 3 - rank] += pads[axis];
      window.back[axis + 3 - rank] += pads[axis + rank];
    }

    // Padding behind a transposed convolution may be negative: output padding if it is little, and otherwise zeros.
    ConvOptions options = {.stride = window.stride, .dilation = window.dilation, .groups = groups_};
    Int3 back = window.back;
    Int3 zeros_behind = 0;
    for (std::int64_t axis = 0; axis < 3; ++axis) {
      if (back[axis] >= 0) continue;
      (-back[axis] < window.stride[axis] ? options.output_padding : zeros_behind)[axis] = -back[axis];
      back[axis] = 0;
    }
    options.padding = Padding::sides(window.front, back);
    if (!is_transposed_ && window_.auto_pad == "SAME_UPPER") options.padding = Padding::same();  // for an export

    if (zeros_behind == 0 && !(in.has(3) && in.is_training)) {
      ConvBlock block = {.transposed = is_transposed_, .weight = weight, .bias = in[2], .options = options};
      if (norm_ && in.has(3)) block.norm = {in[5], in[6], in[3], in[4], norm_->eps};
      activation_.add_to(block);
      if (rank == 5) block.residual = in[7];
      if (const std::optional<Tensor> y = fused_conv(x, block))
        return rank == 5 ? *y : plus_residual(from_volume(*y, rank), in);
    }
    const Deferral computed(false);  // since an activation or a sum may read the norm below
    Tensor y = (is_transposed_ ? conv_transpose3d : conv3d)(x, weight, zeros_behind == 0 ? in[2] : Tensor(), options);
    if (zeros_behind != 0) y = pad(y, {0, zeros_behind.w, 0, zeros_behind.h, 0, zeros_behind.d});
    if (zeros_behind != 0 && in.has(2)) y = add_bias(y, in[2]);
    y = from_volume(y, rank);
    if (!norm_ || !in.has(3)) return plus_residual(activation_(y), in);
    return plus_residual(
        activation_.suits_norm() ? (*norm_)(y, in, activation_.of_norm()) : activation_((*norm_)(y, in)), in);
  }

 private:
  // `pads` has the fronts of all axes, and then their backs.
  static bool only_adds_voxels(const Shape& pads, std::int64_t rank) {
    bool holds = std::ssize(pads) == 2 * rank;
    for (std::int64_t i = 0; i < std::ssize(pads); ++i)
      holds &= pads[i] >= 0 && pads[i] <= (i % rank < 2 ? 0 : 1 << 16);
    return holds;
  }

  static Tensor plus_residual(const Tensor& y, const Inputs& in) { return in.has(7) ? y + in[7] : y; }

  // The padding is cut from the full output. It is given, or is whatever leaves the size that is asked for.
  Window transposed_window(Int3 extent, std::int64_t rank, Int3 kernel) const {
    Window window = window_.as_given(rank, kernel);
    const Int3 extra = for_each_axis(output_padding_, rank, 0);
    // Some exporters put N and C in front.
    const auto sizes = output_shape_.begin() + (std::ssize(output_shape_) == rank ? 2 : 0);
    const Int3 wanted = for_each_axis({sizes, output_shape_.end()}, rank, 1);
    for (std::int64_t axis = 0; axis < 3; ++axis) {
      if (!output_shape_.empty() || window_.is_same()) {
        const std::int64_t stride = window.stride[axis];
        const std::int64_t steps = count_elements({extent[axis], stride});
        const std::int64_t whole = steps - stride + window.reach(axis) + extra[axis];
        window_.share(window, axis, whole - (output_shape_.empty() ? steps : wanted[axis]));
      }
      window.back[axis] -= extra[axis];
    }
    return window;
  }

  bool is_transposed_;
  WindowAttributes window_;
  std::int64_t groups_;
  Shape output_padding_;
  Shape output_shape_;
  std::optional<BatchNormalization> norm_;
  FusedActivation activation_;
};

Function build_convolution(NodeReader& node) { return Convolution(node); }

}  // namespace

std::vector<Operator> convolution_operators() {
  return {{"Conv", "XXx|xxrrxs", build_convolution}, {"ConvTranspose", "XXx|xxrrx", build_convolution}};
}

}  // namespace voxgrad::onnx_bridge
