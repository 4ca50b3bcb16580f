// A slab is some samples and some depth slices of a convolution, which is itself a convolution with other padding.
//
// Call the side that the kernel slides over the wide one: the input, or the output if the convolution is transposed.
// Slice o of the narrow side meets the slices from o * stride - padding of the wide side, as far as the kernel reaches.
// The side that a pass writes is cut without overlap, and each slab reads all that it meets of the other side.
#include <algorithm>
#include <vector>

#include "kernels/conv.hpp"
#include "kernels/conv_in_slabs.hpp"
#include "kernels/copy.hpp"
#include "kernels/half_tensors.hpp"
#include "kernels/runs.hpp"
#include "layout.hpp"

namespace voxgrad::kernels {
namespace {

// The float32 elements that a slab aims for, on both sides together.
constexpr std::int64_t slab_elements = 3 << 20;
// A slab's depth on the narrow side is a multiple of this, which Winograd's largest tile, of 5 slices, divides.
constexpr std::int64_t depth_unit = 10;

struct Range {
  std::int64_t begin = 0;
  std::int64_t end = 0;
};

struct Slab {
  ConvGeometry geometry;
  Range samples;
  Range input;  // depth slices
  Range output;
};

std::int64_t depth_axis(const ConvOptions& options) { return options.data_layout == "NCDHW" ? 2 : 1; }

Tensor part_of(const Tensor& volume, const ConvOptions& options, Range samples, Range slices) {
  const std::int64_t axis = depth_axis(options);
  Shape shape = volume.shape();
  shape[0] = samples.end - samples.begin;
  shape[axis] = slices.end - slices.begin;
  const Shape& strides = volume.strides();
  return as_strided(volume, shape, strides, samples.begin * strides[0] + slices.begin * strides[axis]);
}

std::vector<Slab> slabs_of(const ConvGeometry& whole, const ConvOptions& options, bool writes_input) {
  const bool transposed = whole.is_transposed();
  const std::int64_t axis = depth_axis(options);
  const std::int64_t batch = whole.input_shape()[0];
  const std::int64_t wide_depth = (transposed ? whole.output_shape() : whole.input_shape())[axis];
  const std::int64_t narrow_depth = (transposed ? whole.input_shape() : whole.output_shape())[axis];
  const Slab all = {whole, {0, batch}, {0, whole.input_shape()[axis]}, {0, whole.output_shape()[axis]}};
  const std::int64_t elements = count_elements(whole.input_shape()) + count_elements(whole.output_shape());
  if (elements <= 2 * slab_elements) return {all};

  const std::int64_t per_sample = elements / batch;
  const std::int64_t samples = std::max<std::int64_t>(slab_elements / per_sample, 1);
  const std::int64_t depth =
      per_sample <= slab_elements
          ? narrow_depth
          : std::max<std::int64_t>(slab_elements * narrow_depth / per_sample / depth_unit, 1) * depth_unit;
  const std::int64_t stride = whole.stride().d;
  const std::int64_t padding = whole.padding().front().d;
  const std::int64_t reach = (whole.kernel_size().d - 1) * whole.dilation().d + 1;

  std::vector<Slab> slabs;
  for (std::int64_t n = 0; n < batch; n += samples) {
    for (std::int64_t start = 0; start < narrow_depth; start += depth) {
      Range narrow = {start, std::min(start + depth, narrow_depth)};
      Range wide = {std::max<std::int64_t>(start * stride - padding, 0),
                    std::min((narrow.end - 1) * stride - padding + reach, wide_depth)};
      if (writes_input != transposed) {
        wide = {start * stride, narrow.end == narrow_depth ? wide_depth : std::min(narrow.end * stride, wide_depth)};
        narrow = {divide_up(std::max<std::int64_t>(wide.begin + padding - reach + 1, 0), stride),
                  std::min((wide.end - 1 + padding) / stride + 1, narrow_depth)};
      }
      Int3 front = whole.padding().front();
      Int3 back = whole.padding().back();
      front.d = wide.begin - (narrow.begin * stride - padding);
      back.d = (narrow.end - 1) * stride - padding + reach - wide.end;
      // A kernel that skips slices, or a slab that meets only padding, has no such smaller convolution.
      if (wide.begin >= wide.end || narrow.begin >= narrow.end || front.d < 0 || back.d <= -stride) return {all};

      ConvOptions own = options;
      for (std::int64_t other = 1; transposed && other < 3; ++other) {  // whatever SAME padding implied
        const std::int64_t spanned = (whole.input_shape()[axis + other] - 1) * whole.stride()[other] +
                                     (whole.kernel_size()[other] - 1) * whole.dilation()[other] + 1;
        own.output_padding[other] = whole.output_shape()[axis + other] - (spanned - front[other] - back[other]);
      }
      own.output_padding.d = transposed ? std::max<std::int64_t>(-back.d, 0) : 0;
      back.d = std::max<std::int64_t>(back.d, 0);
      own.padding = Padding::sides(front, back);
      const Range input = transposed ? narrow : wide;
      Shape shape = whole.input_shape();
      shape[0] = std::min(samples, batch - n);
      shape[axis] = input.end - input.begin;
      const auto resolve = transposed ? ConvGeometry::conv_transpose3d : ConvGeometry::conv3d;
      slabs.push_back(
          {resolve(shape, whole.weight_shape(), own), {n, n + shape[0]}, input, transposed ? wide : narrow});
    }
  }
  return slabs;
}

Tensor empty_volume(const Shape& shape, const ConvOptions& options, DType dtype) {
  return options.data_layout == "NCDHW" ? empty_channels_last(shape, dtype) : empty(shape, dtype);
}

}  // namespace

Tensor conv_output(const ConvGeometry& geometry, const ConvOptions& options, DType dtype, const Tensor& x,
                   const Tensor& weight, const Tensor& bias, bool predicts) {
  const Tensor taps = widened(weight);
  if (!is_half(dtype) && !is_half(x.dtype())) {
    return predicts ? conv_predict(geometry, x, taps, widened(bias)) : conv_output(geometry, x, taps, widened(bias));
  }
  Tensor y = empty_volume(geometry.output_shape(), options, dtype);
  for (const Slab& slab : slabs_of(geometry, options, /*writes_input=*/false)) {
    const Tensor input = widened(part_of(x, options, slab.samples, slab.input));
    copy(part_of(y, options, slab.samples, slab.output), conv_output(slab.geometry, input, taps, widened(bias)));
  }
  return y;
}

Tensor conv_input_grad(const ConvGeometry& geometry, const ConvOptions& options, DType dtype, const Tensor& dy,
                       const Tensor& weight) {
  const Tensor taps = widened(weight);
  if (!is_half(dtype) && !is_half(dy.dtype())) return conv_input_grad(geometry, dy, taps);
  Tensor dx = empty_volume(geometry.input_shape(), options, dtype);
  for (const Slab& slab : slabs_of(geometry, options, /*writes_input=*/true)) {
    const Tensor arriving = widened(part_of(dy, options, slab.samples, slab.output));
    copy(part_of(dx, options, slab.samples, slab.input), conv_input_grad(slab.geometry, arriving, taps));
  }
  return dx;
}

// Cutting the narrow side gives each product of a dy and an x to exactly one slab.
Tensor conv_weight_grad(const ConvGeometry& geometry, const ConvOptions& options, const Tensor& dy, const Tensor& x) {
  if (!is_half(dy.dtype()) && !is_half(x.dtype())) return conv_weight_grad(geometry, dy, x);
  Tensor dweight;
  for (const Slab& slab : slabs_of(geometry, options, /*writes_input=*/geometry.is_transposed())) {
    const Tensor part = conv_weight_grad(slab.geometry, widened(part_of(dy, options, slab.samples, slab.output)),
                                         widened(part_of(x, options, slab.samples, slab.input)));
    if (dweight.defined()) add_into(dweight, part);
    if (!dweight.defined()) dweight = part;
  }
  return dweight;
}

}  // namespace voxgrad::kernels
