#include <cmath>

#include "export/traced_op.hpp"
#include "precision.hpp"

namespace voxgrad::onnx_bridge {
namespace {

/// An op that is one node, on inputs in the dtype of its result.
Translation one_node(std::string_view name, const char* onnx_op) {
  return {name, [onnx_op](const TracedOp& op, Builder& out) {
            Names inputs;
            for (std::size_t i = 0; i < op.input_count(); ++i) inputs.push_back(converted_input(op, out, i));
            return out.node(onnx_op, inputs);
          }};
}

Translation with_alpha(std::string_view name, const char* onnx_op, const char* setting) {
  return {name, [=](const TracedOp& op, Builder& out) {
            return out.node(onnx_op, {op[0]}, {{"alpha", op.get<double>(setting)}});
          }};
}

Translation rounding(std::string_view name, const char* onnx_op) {
  return {name, [onnx_op](const TracedOp& op, Builder& out) {
            return is_floating_point(op.dtype(0)) ? out.node(onnx_op, {op[0]}) : op[0];
          }};
}

Translation comparison(std::string_view name, const char* onnx_op, bool is_negated = false) {
  return {name, [=](const TracedOp& op, Builder& out) {
            const bool are_whole = !is_floating_point(op.dtype(0)) && !is_floating_point(op.dtype(1));
            const DType dtype = are_whole ? DType::Int32 : promoted(op.dtype(0), op.dtype(1));
            const std::string a = converted_input(op, out, 0, dtype);
            const std::string mask = out.node(onnx_op, {a, converted_input(op, out, 1, dtype)});
            return is_negated ? out.node("Not", {mask}) : mask;
          }};
}

std::string write_where(const TracedOp& op, Builder& out) {
  return out.node("Where", {op[0], converted_input(op, out, 1), converted_input(op, out, 2)});
}

// Whole numbers that a narrow dtype cannot hold become the nearest that it can.
std::string saturated(const std::string& name, DType dtype, Builder& out) {
  if (dtype != DType::UInt8 && dtype != DType::UInt16 && dtype != DType::Int16) return name;
  const double high = dtype == DType::UInt8 ? UINT8_MAX : dtype == DType::UInt16 ? UINT16_MAX : INT16_MAX;
  return out.node("Clip", {name, out.number(dtype == DType::Int16 ? INT16_MIN : 0, dtype), out.number(high, dtype)});
}

std::string write_to(const TracedOp& op, Builder& out) {
  return saturated(converted_input(op, out, 0), op.result_dtype(), out);
}

std::string write_abs(const TracedOp& op, Builder& out) {
  return op.dtype(0) == DType::Bool ? op[0] : saturated(out.node("Abs", {op[0]}), op.dtype(0), out);
}

std::string write_clamp(const TracedOp& op, Builder& out) {
  const DType dtype = op.result_dtype();
  const auto bound = [&](const char* setting) {
    return std::isinf(op.get<double>(setting)) ? "" : out.number(op.get<double>(setting), dtype);
  };
  return saturated(out.node("Clip", {converted_input(op, out, 0), bound("min"), bound("max")}), dtype, out);
}

std::string write_pow(const TracedOp& op, Builder& out) {
  return out.node("Pow", {op[0], out.number(op.get<double>("exponent"), op.dtype(0))});
}

std::string write_silu(const TracedOp& op, Builder& out) {
  return out.node("Mul", {op[0], out.node("Sigmoid", {op[0]})});
}

std::string write_softplus(const TracedOp& op, Builder& out) {
  const auto beta = op.get<double>("beta");
  const auto threshold = op.get<double>("threshold");
  if (beta == 1 && threshold == 20) return out.node("Softplus", {op[0]});  // past 20 the two sides agree
  const std::string scale = out.number(beta, op.dtype(0));
  const std::string scaled = out.node("Mul", {op[0], scale});
  return out.node("Where", {out.node("Greater", {scaled, out.number(threshold, op.dtype(0))}), op[0],
                            out.node("Div", {out.node("Softplus", {scaled}), scale})});
}

/// Input 1, which has a number for each position on `axis` of input 0, shaped to broadcast against it.
std::string lined_up_with(const TracedOp& op, Builder& out, std::int64_t axis) {
  Shape shape(std::max<std::int64_t>(op.rank(0) - axis, 0), 1);
  if (!shape.empty()) shape[0] = -1;
  return out.node("Reshape", {converted_input(op, out, 1), out.integers(shape)});
}

std::string write_prelu(const TracedOp& op, Builder& out) {
  return out.node("PRelu", {op[0], lined_up_with(op, out, 1)});
}

std::string write_add_bias(const TracedOp& op, Builder& out) {
  return out.node("Add", {op[0], lined_up_with(op, out, op.get("axis"))});
}

std::string loss_difference(const TracedOp& op, Builder& out) {
  return out.node("Sub", {op[0], converted_input(op, out, 1)});
}

std::string write_mse_terms(const TracedOp& op, Builder& out) {
  const std::string difference = loss_difference(op, out);
  return out.node("Mul", {difference, difference});
}

std::string write_l1_terms(const TracedOp& op, Builder& out) { return out.node("Abs", {loss_difference(op, out)}); }

// w t softplus(-x) + (1 - t) softplus(x)
std::string write_binary_entropy_terms(const TracedOp& op, Builder& out) {
  const std::string t = converted_input(op, out, 1);
  const std::string hit = out.node("Softplus", {out.node("Neg", {op[0]})});
  const std::string miss = out.node("Softplus", {op[0]});
  return out.node("Add", {out.node("Mul", {out.node("Mul", {converted_input(op, out, 2), t}), hit}),
                          out.node("Mul", {out.node("Sub", {out.number(1, op.dtype(0)), t}), miss})});
}

}  // namespace

std::vector<Translation> elementwise_translations() {
  return {one_node("add", "Add"),
          one_node("sub", "Sub"),
          one_node("mul", "Mul"),
          one_node("div", "Div"),
          one_node("neg", "Neg"),
          one_node("maximum", "Max"),
          one_node("minimum", "Min"),
          one_node("exp", "Exp"),
          one_node("log", "Log"),
          one_node("sqrt", "Sqrt"),
          one_node("sin", "Sin"),
          one_node("cos", "Cos"),
          one_node("relu", "Relu"),
          one_node("gelu", "Gelu"),
          one_node("sigmoid", "Sigmoid"),
          one_node("tanh", "Tanh"),
          one_node("and", "And"),
          one_node("or", "Or"),
          with_alpha("leaky_relu", "LeakyRelu", "negative_slope"),
          with_alpha("elu", "Elu", "alpha"),
          rounding("floor", "Floor"),
          rounding("round", "Round"),
          comparison("eq", "Equal"),
          comparison("ne", "Equal", /*is_negated=*/true),
          comparison("lt", "Less"),
          comparison("le", "LessOrEqual"),
          comparison("gt", "Greater"),
          comparison("ge", "GreaterOrEqual"),
          {"isnan",
           [](const TracedOp& op, Builder& out) {
             return out.node("IsNaN", {converted_input(op, out, 0, working_dtype(op.dtype(0)))});
           }},
          {"not", [](const TracedOp& op, Builder& out) { return out.node("Not", {op[0]}); }},
          {"where", write_where},
          {"to", write_to},
          {"abs", write_abs},
          {"clamp", write_clamp},
          {"pow", write_pow},
          {"silu", write_silu},
          {"softplus", write_softplus},
          {"prelu", write_prelu},
          {"add_bias", write_add_bias},
          {"mse_loss", write_mse_terms},
          {"l1_loss", write_l1_terms},
          {"binary_cross_entropy_with_logits", write_binary_entropy_terms}};
}

}  // namespace voxgrad::onnx_bridge
