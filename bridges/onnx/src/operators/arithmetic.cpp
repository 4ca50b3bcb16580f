// Arithmetic, comparisons and casts, element by element.
#include <cmath>
#include <limits>
#include <voxgrad/arithmetic.hpp>
#include <voxgrad/compare.hpp>
#include <voxgrad/math.hpp>

#include "operators/operator.hpp"

namespace voxgrad::onnx_bridge {
namespace {

using Binary = Tensor (*)(const TensorOrScalar&, const TensorOrScalar&);

template <Binary op>
Tensor combine_all(const Inputs& in) {
  Tensor y = in[0];
  for (std::size_t i = 1; i < in.tensors.size(); ++i) y = op(y, in[i]);
  return y;
}

Tensor mean_of_all(const Inputs& in) { return combine_all<(operator+)>(in) / std::ssize(in.tensors); }
Tensor negative(const Tensor& x) { return -x; }
Tensor reciprocal(const Tensor& x) { return 1 / x; }
Tensor ceiling(const Tensor& x) { return -floor(-x); }
Tensor sign(const Tensor& x) { return where(x > 0, 1, where(x < 0, -1, x.detach())).to(x.dtype()); }
Tensor both(const Inputs& in) { return in[0] & in[1]; }
Tensor either(const Inputs& in) { return in[0] | in[1]; }
Tensor opposite(const Tensor& mask) { return ~mask; }
Tensor choose(const Inputs& in) { return where(in[0], in[1], in[2]).to(in[1].dtype()); }

// The quotient of whole numbers is cut towards zero.
Tensor divide(const Inputs& in) {
  if (is_floating_point(in[0].dtype())) return in[0] / in[1];
  if (in[1].numel() == 1 && in[1].item() == 0) fail("a whole number is divided by 0");
  return (in[0].to(DType::Float64) / in[1]).to(in[0].dtype());
}

// a - n b, where n is a / b rounded down, or with `fmod` towards zero.
Function build_mod(NodeReader& node) {
  return [towards_zero = node.flag("fmod")](const Inputs& in) {
    const Tensor a = in[0].to(DType::Float64);
    const Tensor b = in[1].to(DType::Float64);
    const Tensor n = sign(a / b) * floor(abs(a / b));
    const Tensor rest = where(n == 0, a, a - n * b);  // b may be infinite
    return (towards_zero ? rest : where(sign(rest) * sign(b) < 0, rest + b, rest)).to(in[0].dtype());
  };
}

// Any other exponent than one fixed number goes by x^e = exp(e log |x|), with the sign and x = 0 put right afterwards.
Tensor power(const Inputs& in) {
  const Tensor& exponent = in[1];
  const bool is_float = is_floating_point(in[0].dtype());
  if (is_float && exponent.numel() == 1 && exponent.dim() <= in[0].dim() && !exponent.requires_grad()) {
    return pow(in[0], exponent.item());
  }
  const Tensor x = in[0].to(DType::Float64);
  const Tensor e = exponent.to(DType::Float64);
  const Tensor of_negative = where(e != floor(e), std::nan(""), where(floor(e / 2) * 2 == e, 1, -1));
  const Tensor of_zero = where(e < 0, std::numeric_limits<double>::infinity(), where(e == 0, 1, 0));
  const Tensor y = where(x == 0, of_zero, exp(e * log(where(x == 0, 1, abs(x)))) * where(x < 0, of_negative, 1));
  return (is_float ? y : where(e < 0, y, round(y))).to(in[0].dtype());
}

// If the bounds cross, the upper one wins.
Tensor clip(const Inputs& in) {
  constexpr double endless = std::numeric_limits<double>::infinity();
  const auto is_learned = [&](std::size_t i) { return in.has(i) && in[i].requires_grad(); };
  if (is_learned(1) || is_learned(2)) {
    const Tensor raised = in.has(1) ? maximum(in[0], in[1]) : in[0];
    return in.has(2) ? minimum(raised, in[2]) : raised;
  }
  const double high = in.has(2) ? in[2].item() : endless;
  return clamp(in[0], std::min(in.has(1) ? in[1].item() : -endless, high), high);
}

Function build_is_infinite(NodeReader& node) {
  return
      [positive = node.flag("detect_positive", true), negative = node.flag("detect_negative", true)](const Inputs& in) {
        constexpr double infinity = std::numeric_limits<double>::infinity();
        constexpr double nothing = std::numeric_limits<double>::quiet_NaN();
        return (in[0] == (positive ? infinity : nothing)) | (in[0] == (negative ? -infinity : nothing));
      };
}

Tensor converted(const Tensor& x, DType dtype) { return dtype == DType::Bool ? x != 0 : x.to(dtype); }

// These concern only the 8-bit floats, which are refused as types.
void pass_over_rounding(NodeReader& node) {
  node.flag("saturate");
  node.find<std::string>("round_mode");
}

Function build_cast(NodeReader& node) {
  pass_over_rounding(node);
  const auto type = node.required<std::int64_t>("to");
  if (!dtype_for(type)) node.refuse(describe_type(type));
  return [dtype = dtype_for(type).value_or(DType::Float32)](const Inputs& in) { return converted(in[0], dtype); };
}

Function build_cast_like(NodeReader& node) {
  pass_over_rounding(node);
  return [](const Inputs& in) { return converted(in[0], in[1].dtype()); };
}

}  // namespace

std::vector<Operator> arithmetic_operators() {
  return {{"Abs", "X", plain<abs>},
          {"Add", "XX", plain<combine_all<(operator+)>>},
          {"And", "XX", plain<both>},
          {"Cast", "X", build_cast},
          {"CastLike", "XL", build_cast_like},
          {"Ceil", "X", plain<ceiling>},
          {"Clip", "Xss", plain<clip>},
          {"Cos", "X", plain<cos>},
          {"Div", "XX", plain<divide>},
          {"Equal", "XX", plain<combine_all<(operator==)>>},
          {"Exp", "X", plain<exp>},
          {"Floor", "X", plain<floor>},
          {"Greater", "XX", plain<combine_all<(operator>)>>},
          {"GreaterOrEqual", "XX", plain<combine_all<(operator>=)>>},
          {"IsInf", "X", build_is_infinite},
          {"IsNaN", "X", plain<isnan>},
          {"Less", "XX", plain<combine_all<(operator<)>>},
          {"LessOrEqual", "XX", plain<combine_all<(operator<=)>>},
          {"Log", "X", plain<log>},
          {"Max", "X*", plain<combine_all<maximum>>},
          {"Mean", "X*", plain<mean_of_all>},
          {"Min", "X*", plain<combine_all<minimum>>},
          {"Mod", "XX", build_mod},
          {"Mul", "XX", plain<combine_all<(operator*)>>},
          {"Neg", "X", plain<negative>},
          {"Not", "X", plain<opposite>},
          {"Or", "XX", plain<either>},
          {"Pow", "XX", plain<power>},
          {"Reciprocal", "X", plain<reciprocal>},
          {"Round", "X", plain<round>},
          {"Sign", "X", plain<sign>},
          {"Sin", "X", plain<sin>},
          {"Sqrt", "X", plain<sqrt>},
          {"Sub", "XX", plain<combine_all<(operator-)>>},
          {"Sum", "X*", plain<combine_all<(operator+)>>},
          {"Where", "XXX", plain<choose>},
          {"Xor", "XX", plain<combine_all<(operator!=)>>}};
}

}  // namespace voxgrad::onnx_bridge
