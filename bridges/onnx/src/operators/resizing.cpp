// Resize is `interpolate` where that does the same, as for nearly all that PyTorch writes. Otherwise each axis is
// resized in turn, as a weighted sum of slices that are picked by index.
#include <algorithm>
#include <cmath>
#include <optional>
#include <voxgrad/arithmetic.hpp>
#include <voxgrad/grid_sample.hpp>
#include <voxgrad/indexing.hpp>
#include <voxgrad/interpolate.hpp>
#include <voxgrad/math.hpp>

#include "layout.hpp"
#include "memory_limit.hpp"
#include "operators/operator.hpp"

namespace voxgrad::onnx_bridge {
namespace {

struct AxisScale {
  double from = 0;
  double to = 0;
  double scale = 1;  ///< not always to / from, since `to` is a whole number

  bool changes() const { return to != from || scale != 1; }
};

/// A file has 1.1 as a float32, which is a little more, and would put output 33 just before voxel 30.
double as_it_was_written(double scale) {
  const double decimal = std::round(scale * 1000) / 1000;
  return static_cast<float>(decimal) == static_cast<float>(scale) ? decimal : scale;
}

class Resize {
 public:
  explicit Resize(NodeReader& node)
      : mode_(node.choice("mode", {"nearest", "linear", "cubic"})),
        rounding_(node.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"})),
        transform_(
            node.choice("coordinate_transformation_mode", {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel",
                                                           "align_corners", "asymmetric", "tf_half_pixel_for_nn"})),
        policy_(node.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"})),
        axes_(node.integers("axes")),
        cubic_a_(node.number("cubic_coeff_a", -0.75)),
        antialias_(node.flag("antialias")),
        excludes_outside_(node.flag("exclude_outside")) {
    node.number("extrapolation_value", 0);  // like the input roi, it concerns only tf_crop_and_resize
  }

  Tensor operator()(const Inputs& in) const {
    const bool has_sizes = in.has(3) && in[3].numel() > 0;
    const std::vector<AxisScale> axes = scales_for(in[0], in.numbers(2), in.integers(3));
    if (const auto options = as_interpolation(axes, has_sizes && policy_ == "stretch")) {
      return axes.size() == 3 ? interpolate(in[0].unsqueeze(3), *options).squeeze(3) : interpolate(in[0], *options);
    }
    Tensor y = in[0];
    for (std::int64_t axis = 0; axis < y.dim(); ++axis) {
      if (axes[axis].changes()) y = resize_axis(y, axis, axes[axis]);
    }
    return y;
  }

 private:
  std::vector<AxisScale> scales_for(const Tensor& x, std::vector<double> scales, const Shape& sizes) const {
    const Shape named = axes_in(axes_.empty() ? logical_order(x.dim()) : axes_, x.dim());
    if (scales.empty() == sizes.empty() || scales.size() + sizes.size() != named.size()) {
      fail("{} axes need as many scales or sizes, but got {} and {}", named.size(), scales.size(), sizes.size());
    }
    std::ranges::transform(scales, scales.begin(), as_it_was_written);
    std::vector<AxisScale> axes;
    for (const std::int64_t size : x.shape()) axes.push_back({static_cast<double>(size), static_cast<double>(size)});
    for (std::size_t i = 0; i < sizes.size(); ++i)
      scales.push_back(static_cast<double>(sizes[i]) / axes[named[i]].from);
    if (!sizes.empty() && policy_ != "stretch") {
      scales.assign(named.size(), policy_ == "not_larger" ? std::ranges::min(scales) : std::ranges::max(scales));
    }
    for (std::size_t i = 0; i < named.size(); ++i) {
      AxisScale& axis = axes[named[i]];
      axis.scale = scales[i];
      const double exact = axis.from * axis.scale;
      if (!(exact >= 0.5 && exact <= 1 << 24))
        fail("axis {} of {} would get size {}", named[i], to_string(x.shape()), exact);
      // A scale is a float32, and so is its product, or else 10 times 0.7 would give 6.
      axis.to = sizes.empty() ? std::floor(static_cast<float>(exact)) : std::floor(exact + 0.5);
      MemoryLimit::check(128 * axis.to);  // for the taps
    }
    return axes;
  }

  std::optional<InterpolateOptions> as_interpolation(std::vector<AxisScale> axes, bool by_size) const {
    if (axes.size() == 3) axes.push_back({1, 1});  // a line is an image of width 1
    if ((axes.size() != 4 && axes.size() != 5) || axes[0].changes() || axes[1].changes() || antialias_) return {};
    std::vector<std::int64_t> sizes;
    std::vector<double> factors;
    bool is_half_pixel = transform_ == "half_pixel" || transform_ == "pytorch_half_pixel";
    for (auto axis = axes.begin() + 2; axis != axes.end(); ++axis) {
      sizes.push_back(static_cast<std::int64_t>(axis->to));
      factors.push_back(axis->scale);
      if (!by_size && axis->changes() && (axis->to == axis->from || axis->to != std::floor(axis->from * axis->scale))) {
        return {};
      }
      if (transform_ == "pytorch_half_pixel" && axis->to == 1 && axis->from > 1) is_half_pixel = false;
    }
    InterpolateOptions options =
        by_size ? InterpolateOptions{.size = sizes} : InterpolateOptions{.scale_factor = factors};
    if (mode_ == "linear" && (is_half_pixel || transform_ == "align_corners")) {
      options.mode = axes.size() == 5 ? InterpolateMode::Trilinear : InterpolateMode::Bilinear;
      options.align_corners = !is_half_pixel;
    } else if (mode_ == "nearest" && is_half_pixel && rounding_ == "round_prefer_ceil") {
      options.mode = InterpolateMode::NearestExact;
    } else if (mode_ != "nearest" || transform_ != "asymmetric" || rounding_ != "floor") {
      return {};
    }
    return options;
  }

  // Where output number `o` lies in the input.
  double position(const AxisScale& axis, double o) const {
    if (transform_ == "asymmetric") return o / axis.scale;
    if (transform_ == "tf_half_pixel_for_nn") return (o + 0.5) / axis.scale;
    if (transform_ == "align_corners") return axis.to == 1 ? 0 : o * (axis.from - 1) / (axis.to - 1);
    if (transform_ == "pytorch_half_pixel" && axis.to == 1) return 0;
    const double centring = transform_ == "half_pixel_symmetric" ? (axis.from - axis.to / axis.scale) / 2 : 0;
    return centring + (o + 0.5) / axis.scale - 0.5;
  }

  double nearest(double place) const {
    if (rounding_ == "round_prefer_floor") return std::ceil(place - 0.5);
    if (rounding_ == "round_prefer_ceil") return std::floor(place + 0.5);
    return rounding_ == "floor" ? std::floor(place) : std::ceil(place);
  }

  // The weight of a voxel at distance d: a tent, or Keys's cubic.
  double filter(double d) const {
    if (mode_ == "linear") return std::max(1 - d, 0.0);
    if (d <= 1) return ((cubic_a_ + 2) * d - (cubic_a_ + 3)) * d * d + 1;
    return d < 2 ? cubic_a_ * (d - 1) * (d - 2) * (d - 2) : 0;
  }

  Tensor resize_axis(const Tensor& x, std::int64_t axis, const AxisScale& scale) const {
    const auto outputs = static_cast<std::int64_t>(scale.to);
    const auto pick = [&](const std::vector<double>& voxels) {
      return index_select(x, axis, clamp(tensor(voxels), 0, scale.from - 1).to(DType::Int32));
    };
    std::vector<double> places(outputs);
    for (std::int64_t o = 0; o < outputs; ++o) places[o] = position(scale, static_cast<double>(o));
    if (mode_ == "nearest") {
      for (double& place : places) place = nearest(place);
      return pick(places);
    }

    // Antialiasing widens the filter when the axis shrinks.
    const double narrowing = antialias_ ? std::min(scale.scale, 1.0) : 1;
    const auto radius = static_cast<std::int64_t>(std::ceil((mode_ == "cubic" ? 2 : 1) / narrowing));
    Tensor sums = zeros({}, x.dtype());
    Tensor total = zeros({}, x.dtype());
    std::vector<double> voxels(outputs);
    std::vector<double> weights(outputs);
    for (std::int64_t tap = 1 - radius; tap <= radius; ++tap) {
      for (std::int64_t o = 0; o < outputs; ++o) {
        voxels[o] = std::floor(places[o]) + static_cast<double>(tap);
        const bool is_left_out = excludes_outside_ && (voxels[o] < 0 || voxels[o] >= scale.from);
        weights[o] = is_left_out ? 0 : filter(std::abs(voxels[o] - places[o]) * narrowing);
      }
      const Tensor weight = tensor(weights, along(axis, x.dim(), outputs)).to(x.dtype());
      sums = sums + pick(voxels) * weight;
      total = total + weight;
    }
    return sums / total;
  }

  std::string mode_;
  std::string rounding_;
  std::string transform_;
  std::string policy_;
  Shape axes_;
  double cubic_a_;
  bool antialias_;
  bool excludes_outside_;
};

Function build_resize(NodeReader& node) { return Resize(node); }

Function build_grid_sample(NodeReader& node) {
  const bool is_nearest = node.choice("mode", {"linear", "bilinear", "nearest"}) == "nearest";
  const std::string outside = node.choice("padding_mode", {"zeros", "border", "reflection"});
  const GridSampleOptions options = {.mode = is_nearest ? GridSampleMode::Nearest : GridSampleMode::Bilinear,
                                     .padding_mode = outside == "zeros"    ? GridPaddingMode::Zeros
                                                     : outside == "border" ? GridPaddingMode::Border
                                                                           : GridPaddingMode::Reflection,
                                     .align_corners = node.flag("align_corners")};
  return [options](const Inputs& in) { return grid_sample(in[0], in[1], options); };
}

Function build_affine_grid(NodeReader& node) {
  return [align_corners = node.flag("align_corners")](const Inputs& in) {
    const Shape size = in.integers(1);
    for (const std::int64_t length : size) MemoryLimit::check(16 * static_cast<double>(length));
    return affine_grid(in[0], size, align_corners);
  };
}

}  // namespace

std::vector<Operator> resizing_operators() {
  return {{"AffineGrid", "XS", build_affine_grid},
          {"GridSample", "XX", build_grid_sample},
          {"Resize", "Xsss", build_resize}};
}

}  // namespace voxgrad::onnx_bridge
