#include <cmath>
#include <limits>
#include <voxgrad/arithmetic.hpp>
#include <voxgrad/math.hpp>

#include "checks.hpp"
#include "elementwise/piecewise.hpp"
#include "kernels/map.hpp"
#include "op_descriptor.hpp"

namespace voxgrad {

using kernels::Formula;
using kernels::map;

// formula(x, a, b) in x's own dtype, which may be a whole-number one.
static Tensor map_exactly(Formula formula, const Tensor& x, double a = 0, double b = 0) {
  return map(formula, is_floating_point(x.dtype()) ? x.dtype() : working_dtype(x.dtype()), {x, a, b}).to(x.dtype());
}

// dx = dy y
Tensor exp(const Tensor& x) {
  static constexpr OpDescriptor op = {"exp", Batch::Elementwise};
  check_floating(op, "input", x);
  const Tensor y = map(Formula::Exp, {x});
  return record(op, {x}, y, {.saved = {y}}, [](Backward& back) { back.give(0, back.dy() * back.saved(0)); });
}

// dx = dy / x
Tensor log(const Tensor& x) {
  static constexpr OpDescriptor op = {"log", Batch::Elementwise};
  check_floating(op, "input", x);
  const Tensor y = map(Formula::Log, {x});
  return record(op, {x}, y, {.saved = {x}}, [](Backward& back) { back.give(0, back.dy() / back.saved(0)); });
}

// dx = dy / 2y
Tensor sqrt(const Tensor& x) {
  static constexpr OpDescriptor op = {"sqrt", Batch::Elementwise};
  check_floating(op, "input", x);
  const Tensor y = map(Formula::Sqrt, {x});
  return record(op, {x}, y, {.saved = {y}}, [](Backward& back) { back.give(0, back.dy() / (2 * back.saved(0))); });
}

// dx = dy p x^(p - 1)
Tensor pow(const Tensor& x, double exponent) {
  static constexpr OpDescriptor op = {"pow", Batch::Elementwise};
  check_floating(op, "input", x);
  const Tensor y = exponent == 0.5 ? map(Formula::Sqrt, {x}) : map(Formula::Power, {x, exponent});
  const RecordOptions kept = {.saved = {x}, .settings = {{"exponent", exponent}}};
  return record(op, {x}, y, kept, [exponent](Backward& back) {
    if (exponent == 0) return back.give(0, zeros_like(back.saved(0)));  // even at x = 0, where x^-1 is infinite
    const Tensor lowered = exponent == 2 ? back.saved(0) : pow(back.saved(0), exponent - 1);
    back.give(0, back.is_recorded() ? lowered * back.dy() * exponent
                                    : map(Formula::ScaledProduct, {lowered, back.dy(), exponent}));
  });
}

// dx = dy cos(x)
Tensor sin(const Tensor& x) {
  static constexpr OpDescriptor op = {"sin", Batch::Elementwise};
  check_floating(op, "input", x);
  return record(op, {x}, map(Formula::Sin, {x}), {.saved = {x}},
                [](Backward& back) { back.give(0, back.dy() * cos(back.saved(0))); });
}

// dx = -dy sin(x)
Tensor cos(const Tensor& x) {
  static constexpr OpDescriptor op = {"cos", Batch::Elementwise};
  check_floating(op, "input", x);
  return record(op, {x}, map(Formula::Cos, {x}), {.saved = {x}},
                [](Backward& back) { back.give(0, -back.dy() * sin(back.saved(0))); });
}

// A staircase is flat between its steps, so dx = 0.
constexpr OpDescriptor floor_op = {"floor", Batch::Elementwise};
constexpr OpDescriptor round_op = {"round", Batch::Elementwise};

static Tensor to_whole(const OpDescriptor& op, Formula formula, const Tensor& x) {
  check_defined(op, "input", x);
  return record(op, {x}, map_exactly(formula, x), {}, [](Backward& back) { back.give(0, zeros_like(back.dy())); });
}

Tensor floor(const Tensor& x) { return to_whole(floor_op, Formula::Floor, x); }
Tensor round(const Tensor& x) { return to_whole(round_op, Formula::Round, x); }

// dx = dy sign(x)
Tensor abs(const Tensor& x) {
  static constexpr OpDescriptor op = {"abs", Batch::Elementwise};
  check_defined(op, "input", x);
  return record(op, {x}, map_exactly(Formula::Abs, x), {.saved = {x}},
                [](Backward& back) { back.give(0, times_slope(Formula::AbsGrad, back.saved(0), back.dy())); });
}

// dx = dy where x was within the bounds
Tensor clamp(const Tensor& x, std::optional<double> min, std::optional<double> max) {
  static constexpr OpDescriptor op = {"clamp", Batch::Elementwise};
  check_defined(op, "input", x);
  if (!min && !max) fail("clamp: expected a min, a max or both, but got neither");
  const double low = min.value_or(-std::numeric_limits<double>::infinity());
  const double high = max.value_or(std::numeric_limits<double>::infinity());
  const bool has_fraction = low != std::trunc(low) || high != std::trunc(high);
  const Tensor y =
      map_exactly(Formula::Clamp, has_fraction && !is_floating_point(x.dtype()) ? x.to(DType::Float32) : x, low, high);
  const OpSettings bounds = {{"min", low, min.has_value()}, {"max", high, max.has_value()}};
  return record(op, {x}, y, {.saved = {x}, .settings = bounds}, [low, high](Backward& back) {
    back.give(0, times_slope(Formula::ClampGrad, back.saved(0), back.dy(), low, high));
  });
}

}  // namespace voxgrad
