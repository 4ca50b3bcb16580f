#include <voxgrad/activation.hpp>
#include <voxgrad/arithmetic.hpp>
#include <voxgrad/compare.hpp>
#include <voxgrad/math.hpp>
#include <voxgrad/normalization.hpp>
#include <voxgrad/rearrange.hpp>
#include <voxgrad/reduce.hpp>

#include "deferral.hpp"
#include "deferred_sum.hpp"
#include "layout.hpp"
#include "operators/fused.hpp"

namespace voxgrad::onnx_bridge {
namespace {

NormOptions norm_options(NodeReader& node) {
  return {.eps = node.number("epsilon", 1e-5), .activation = FusedActivation(node).of_norm()};
}

// Statistics are never kept in less than float32, which is all that this attribute can ask for here.
void check_stash_type(NodeReader& node) {
  const std::int64_t type = node.integer("stash_type", type_for(DType::Float32));
  if (dtype_for(type) != DType::Float32) node.refuse(fmt::format("stash_type={}", type));
}

// In this mode it uses the batch's statistics, as for a standardised weight. The further outputs are the new running
// ones, whose variance is biased.
Function build_batch_norm_in_training(NodeReader& node) {
  const double momentum = node.number("momentum", 0.9);
  return [momentum, options = norm_options(node), gives_more = node.gives(1) || node.gives(2)](const Inputs& in) {
    const Tensor& x = in[0];
    const Tensor y = batch_norm(x, {}, {}, in_precision_of(x, in[1]), in_precision_of(x, in[2]),
                                {.training = true, .eps = options.eps, .activation = options.activation});
    if (!gives_more) return Outputs(y);
    Shape axes = logical_order(x.dim());
    axes.erase(axes.begin() + 1);
    return Outputs{y, in[3] * momentum + mean(x, axes) * (1 - momentum),
                   in[4] * momentum + var(x, axes, {.correction = 0}) * (1 - momentum)};
  };
}

Function build_batch_norm(NodeReader& node) {
  if (node.flag("training_mode")) return build_batch_norm_in_training(node);
  if (node.gives(1) || node.gives(2)) fail("it gives statistics, but is not in training mode");
  return [norm = BatchNormalization(node, 1), activation = FusedActivation(node).of_norm()](const Inputs& in) {
    return norm(in[0], in, activation);
  };
}

// Input 3 is the slope of a PRelu that follows. A single one that needs no gradient is that of a leaky ReLU.
Function build_instance_norm(NodeReader& node) {
  return [options = norm_options(node)](const Inputs& in) {
    const auto normalize = [&](Activation activation) {
      return instance_norm(in[0], in_precision_of(in[0], in[1]), in_precision_of(in[0], in[2]),
                           {options.eps, activation});
    };
    if (!in.has(3)) return normalize(options.activation);
    const Tensor& slope = in[3];
    if (slope.numel() == 1 && slope.dim() <= in[0].dim() && !is_grad_enabled() && may_fuse())
      return normalize(Activation::leaky_relu(slope.item()));
    const Deferral computed(false);  // since the PRelu reads this norm
    return parametric_relu({{normalize({}), slope}});
  };
}

// Before opset 21, the weight and the bias have a number for each group, and not for each channel.
Function build_group_norm(NodeReader& node) {
  check_stash_type(node);
  const auto groups = node.required<std::int64_t>("num_groups");
  return [groups, is_per_group = node.opset() < 21, options = norm_options(node)](const Inputs& in) {
    const auto per_channel = [&](const Tensor& values) {
      if (!is_per_group || groups < 1) return in_precision_of(in[0], values);
      return flatten(in_precision_of(in[0], values).reshape({groups, 1}).expand({groups, in[0].size(1) / groups}));
    };
    return group_norm(in[0], groups, per_channel(in[1]), per_channel(in[2]), options);
  };
}

// A group norm as PyTorch writes it, in five nodes: reshape x to input 1, normalise each instance, reshape to input 2,
// multiply by input 3 and add input 4. Only the shapes tell whether those make a group norm, so it is decided here.
Function build_reshaped_norm(NodeReader& node) {
  const std::int64_t groups = node.integer("groups", 0);
  const bool allows_zero = node.flag("allowzero");
  return [=, options = norm_options(node)](const Inputs& in) {
    const Tensor& x = in[0];
    const Shape inner = with_copied_sizes(in.integers(1), x);
    const auto per_channel = [&](const Tensor& t) { return t.defined() ? in_precision_of(x, flatten(t)) : t; };
    const auto is_per_channel = [&](const Tensor& t) {
      return !t.defined() || t.shape() == along(0, x.dim() - 1, x.size(1)) || t.shape() == along(1, x.dim(), x.size(1));
    };
    if (inner.size() == 3 && inner[0] == x.size(0) && inner[1] == groups && x.size(1) % groups == 0 &&
        (inner[2] == -1 || inner[2] == count_between(x, 1, x.dim()) / groups) && in.integers(2) == x.shape() &&
        is_per_channel(in[3]) && is_per_channel(in[4])) {
      return group_norm(x, groups, per_channel(in[3]), per_channel(in[4]), options);
    }
    const Deferral computed(false);  // since other ops read this norm
    Tensor y = x.reshape(inner);
    y = instance_norm(y, {}, zeros({groups}, x.dtype()), {.eps = options.eps});
    y = y.reshape(allows_zero ? in.integers(2) : with_copied_sizes(in.integers(2), y));
    if (in.has(3)) y = y * in[3];
    if (in.has(4)) y = y + in[4];
    return options.activation == Activation::none() ? y : leaky_relu(y, options.activation.negative_slope());
  };
}

// An Add of which an input may be a norm's stand-in, with its activation.
Function build_sum_of_norms(NodeReader& node) {
  return [activation = FusedActivation(node).of_norm()](const Inputs& in) {
    return sum_of_norms(in[0], in[1], activation);
  };
}

Shape axes_from(std::int64_t first, const Tensor& x) {
  const Shape axes = logical_order(x.dim());
  return {axes.begin() + axis_in(first, x.dim()), axes.end()};
}

/// Weights may broadcast to the input, but not the input to them.
void check_weights(const Inputs& in) {
  for (const std::size_t i : {1, 2}) {
    if (in.has(i)) broadcast_view("the weights", in[i], in[0].shape());
  }
}

// The further outputs are the mean and the inverse of the standard deviation.
Function build_layer_norm(NodeReader& node) {
  check_stash_type(node);
  return [first = node.integer("axis", -1), eps = node.number("epsilon", 1e-5),
          gives_more = node.gives(1) || node.gives(2)](const Inputs& in) {
    check_weights(in);
    const Shape sizes(in[0].shape().begin() + axis_in(first, in[0].dim()), in[0].shape().end());
    if (!gives_more && in[1].shape() == sizes && (!in.has(2) || in[2].shape() == sizes))
      return Outputs(layer_norm(in[0], sizes, in[1], in[2], eps));
    const Tensor x = is_half(in[0].dtype()) ? in[0].to(DType::Float32) : in[0];
    const Shape axes = axes_from(first, x);
    const Tensor centre = mean(x, axes, /*keepdim=*/true);
    const Tensor centred = x - centre;
    const Tensor scale = 1 / sqrt(mean(pow(centred, 2), axes, /*keepdim=*/true) + eps);
    const Tensor y = centred * scale * in[1];
    return Outputs{(in.has(2) ? y + in[2] : y).to(in[0].dtype()), centre, scale};
  };
}

Function build_rms_norm(NodeReader& node) {
  check_stash_type(node);
  return [first = node.integer("axis", -1), eps = node.number("epsilon", 1e-5)](const Inputs& in) {
    check_weights(in);
    const Tensor x = is_half(in[0].dtype()) ? in[0].to(DType::Float32) : in[0];
    return (x / sqrt(mean(pow(x, 2), axes_from(first, x), /*keepdim=*/true) + eps) * in[1]).to(in[0].dtype());
  };
}

Function build_lp_normalization(NodeReader& node) {
  const std::int64_t p = node.integer("p", 2);
  if (p != 1 && p != 2) fail("p must be 1 or 2, but is {}", p);
  return [p, axis = node.integer("axis", -1)](const Inputs& in) {
    const Tensor length = norm(in[0], static_cast<double>(p), axis, /*keepdim=*/true);
    return in[0] / where(length == 0, 1, length);
  };
}

}  // namespace

std::vector<Operator> normalization_operators() {
  return {{"BatchNormalization", "XXXRR", build_batch_norm, 3},
          {"GroupNormalization", "XXX", build_group_norm},
          {"InstanceNormalization", "XXX|x", build_instance_norm},
          {"LayerNormalization", "XXx", build_layer_norm, 3},
          {"LpNormalization", "X", build_lp_normalization},
          {"RMSNormalization", "XX", build_rms_norm},
          {"GroupNorm", "|XSSxx", build_reshaped_norm},
          {"SumOfNorms", "|XX", build_sum_of_norms}};
}

}  // namespace voxgrad::onnx_bridge
