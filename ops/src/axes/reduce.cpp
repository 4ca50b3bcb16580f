#include <limits>
#include <voxgrad/arithmetic.hpp>
#include <voxgrad/compare.hpp>
#include <voxgrad/reduce.hpp>

#include "arguments/axes.hpp"
#include "kernels/map.hpp"
#include "kernels/reduce.hpp"
#include "layout.hpp"
#include "op_descriptor.hpp"

namespace voxgrad {
namespace {

using kernels::Fold;
using kernels::Formula;
using kernels::map;

constexpr OpDescriptor amax_op = {"amax", Batch::AlongAxes, Window::AlongAxes};
constexpr OpDescriptor amin_op = {"amin", Batch::AlongAxes, Window::AlongAxes};
constexpr OpDescriptor max_op = {"max", Batch::AlongAxes, Window::AlongAxes};
constexpr OpDescriptor min_op = {"min", Batch::AlongAxes, Window::AlongAxes};
constexpr OpDescriptor argmax_op = {"argmax", Batch::AlongAxes, Window::AlongAxes};
constexpr OpDescriptor argmin_op = {"argmin", Batch::AlongAxes, Window::AlongAxes};

// The shapes of a reduction.
struct Reduced {
  Reduced(std::string_view op, const Tensor& x, const Axes& axes, bool keepdim) {
    check_defined(op, "input", x);
    input = x.shape();
    const Shape gone = axes.values().empty() ? logical_order(x.dim()) : checked_axes(op, axes, x.dim());
    settings = {{"axes", gone, !axes.values().empty()}, {"keepdim", keepdim, false}};
    for (std::int64_t axis = 0; axis < x.dim(); ++axis) {
      const bool is_gone = std::ranges::count(gone, axis) > 0;
      kept.push_back(is_gone ? 1 : input[axis]);
      if (keepdim || !is_gone) output.push_back(kept.back());
      if (is_gone) count *= static_cast<double>(input[axis]);
    }
  }

  OpSettings settings;
  Shape input;
  Shape kept;  // with 1 for each reduced axis
  Shape output;
  double count = 1;  // elements behind each result
};

Reduced nonempty(std::string_view op, const Tensor& x, const Axes& axes, bool keepdim) {
  Reduced shapes(op, x, axes, keepdim);
  if (shapes.count == 0) fail("{}: expected elements to choose from, but input {} has none", op, to_string(x.shape()));
  return shapes;
}

Tensor mean_keeping_axes(const Tensor& x, const Reduced& shapes) {
  return map(Formula::Divide, {kernels::reduce(Fold::Sum, x, shapes.kept), shapes.count});
}

// dy is shared among the elements that equal y.
Tensor extreme(const OpDescriptor& op, Fold fold, const Tensor& x, const Axes& axes, bool keepdim) {
  const OpScope scope(op);
  const Reduced shapes = nonempty(op, x, axes, keepdim);
  const Tensor y = kernels::reduce(fold, x, shapes.kept).to(x.dtype());
  return record(
      op, {x}, y.reshape(shapes.output), {.saved = {x, y}, .settings = shapes.settings}, [shapes](Backward& back) {
        const Tensor chosen = (back.saved(0) == back.saved(1)).to(back.dy().dtype());
        back.give(0, chosen * (back.dy().reshape(shapes.kept) / kernels::reduce(Fold::Sum, chosen, shapes.kept)));
      });
}

Tensor place_of_extreme(const OpDescriptor& op, Fold fold, const Tensor& x, std::optional<std::int64_t> axis,
                        bool keepdim) {
  const OpScope scope(op);
  const Reduced shapes = nonempty(op, x, axis ? Axes(*axis) : Axes(), keepdim);
  if (shapes.count > std::numeric_limits<std::int32_t>::max()) {
    fail("{}: an int32 index reaches 2^31 - 1 elements, but input {} has {}", op.name, to_string(x.shape()),
         shapes.count);
  }
  const Tensor places = axis ? kernels::find_extreme(fold, x, checked_axis(op, *axis, x.dim()))
                             : kernels::find_extreme(fold, x.detach().reshape({-1}), 0);
  return record(op, {x}, places.reshape(shapes.output), {.settings = shapes.settings}, nullptr);
}

// dy goes to the element at each index.
ValuesAndIndices extreme_along(const OpDescriptor& op, Fold fold, const Tensor& x, std::int64_t axis, bool keepdim) {
  const Reduced shapes = nonempty(op, x, axis, keepdim);
  const OpScope scope(op);
  const Tensor y = kernels::reduce(fold, x, shapes.kept).to(x.dtype()).reshape(shapes.output);
  const Tensor indices = place_of_extreme(fold == Fold::Max ? argmax_op : argmin_op, fold, x, axis, keepdim);
  Shape along_axis(x.dim(), 1);
  along_axis[checked_axis(op, axis, x.dim())] = x.size(axis);
  const auto hook = [kept = shapes.kept, along_axis](Backward& back) {
    const Tensor chosen = arange(count_elements(along_axis)).reshape(along_axis) == back.saved(0).reshape(kept);
    back.give(0, where(chosen, back.dy().reshape(kept), 0));
  };
  return {record(op, {x}, y, {.saved = {indices}, .settings = shapes.settings}, hook), indices};
}

}  // namespace

// Each element gets the dy of its sum.
Tensor sum(const Tensor& x, const Axes& axes, bool keepdim) {
  static constexpr OpDescriptor op = {"sum", Batch::Sum, Window::AlongAxes, LinearIn::All};
  const OpScope scope(op);
  const Reduced shapes(op, x, axes, keepdim);
  Tensor y = kernels::reduce(Fold::Sum, x, shapes.kept).reshape(shapes.output);
  if (!is_floating_point(x.dtype())) {
    const double largest = kernels::reduce(Fold::Max, map(Formula::Abs, {y}), Shape(y.dim(), 1)).item();
    if (largest > std::numeric_limits<std::int32_t>::max()) {
      fail("sum: whole numbers sum to int32, which cannot hold {}; convert the input to float64", largest);
    }
  }
  y = y.to(is_floating_point(x.dtype()) ? summed_dtype(x.dtype()) : DType::Int32);
  return record(op, {x}, y, {.settings = shapes.settings},
                [shapes](Backward& back) { back.give(0, back.dy().reshape(shapes.kept).expand(shapes.input)); });
}

// Each element gets dy / count.
Tensor mean(const Tensor& x, const Axes& axes, bool keepdim) {
  static constexpr OpDescriptor op = {"mean", Batch::Sum, Window::AlongAxes, LinearIn::All};
  const OpScope scope(op);
  const Reduced shapes(op, x, axes, keepdim);
  Tensor y = empty_in_order(shapes.kept, memory_order(x),
                            is_floating_point(x.dtype()) ? summed_dtype(x.dtype()) : DType::Float32);
  y.copy_(mean_keeping_axes(x, shapes));
  return record(op, {x}, y.reshape(shapes.output), {.settings = shapes.settings}, [shapes](Backward& back) {
    back.give(0, (back.dy() / shapes.count).reshape(shapes.kept).expand(shapes.input));
  });
}

// y = sum((x - mean)^2) / divisor.  dx = 2 dy (x - mean) / divisor: what passes through the mean adds up to zero.
Tensor var(const Tensor& x, const Axes& axes, const VarOptions& options) {
  static constexpr OpDescriptor op = {"var", Batch::AlongAxes, Window::AlongAxes};
  const OpScope scope(op);
  check_floating(op, "input", x);
  const Reduced shapes(op, x, axes, options.keepdim);
  const double divisor = std::max(shapes.count - options.correction, 0.0);
  const Tensor centre = mean_keeping_axes(x, shapes);
  const Tensor squares =
      kernels::reduce(Fold::Sum, map(Formula::SquaredDifference, centre.dtype(), {x, centre}), shapes.kept);
  const Tensor y = map(Formula::Divide, summed_dtype(x.dtype()), {squares, divisor}).reshape(shapes.output);
  RecordOptions kept = {.saved = {x, centre}, .settings = shapes.settings};
  kept.settings.push_back({"correction", options.correction, options.correction != 1});
  return record(op, {x}, y, kept, [divisor, axes](Backward& back) {
    const Tensor& input = back.saved(0);
    const Tensor scale = back.dy().to(back.saved(1).dtype()).reshape(back.saved(1).shape()) / divisor;
    if (!back.is_recorded()) return back.give(0, map(Formula::SquaredDifferenceGrad, {input, back.saved(1), scale}));
    back.give(0, (input - mean(input, axes, /*keepdim=*/true)) * (2 * scale));
  });
}

Tensor amax(const Tensor& x, const Axes& axes, bool keepdim) { return extreme(amax_op, Fold::Max, x, axes, keepdim); }
Tensor amin(const Tensor& x, const Axes& axes, bool keepdim) { return extreme(amin_op, Fold::Min, x, axes, keepdim); }
Tensor max(const Tensor& x) { return extreme(max_op, Fold::Max, x, {}, false); }
Tensor min(const Tensor& x) { return extreme(min_op, Fold::Min, x, {}, false); }

ValuesAndIndices max(const Tensor& x, std::int64_t axis, bool keepdim) {
  return extreme_along(max_op, Fold::Max, x, axis, keepdim);
}
ValuesAndIndices min(const Tensor& x, std::int64_t axis, bool keepdim) {
  return extreme_along(min_op, Fold::Min, x, axis, keepdim);
}

Tensor argmax(const Tensor& x, OptionalAxis axis, bool keepdim) {
  return place_of_extreme(argmax_op, Fold::Max, x, axis, keepdim);
}
Tensor argmin(const Tensor& x, OptionalAxis axis, bool keepdim) {
  return place_of_extreme(argmin_op, Fold::Min, x, axis, keepdim);
}

}  // namespace voxgrad
