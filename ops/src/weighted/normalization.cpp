// The formulas, forward and backward, are at the top of core/src/kernels/norm/norm.cpp.
#include <algorithm>
#include <voxgrad/normalization.hpp>

#include "checks.hpp"
#include "deferral.hpp"
#include "kernels/axis_split.hpp"
#include "kernels/copy.hpp"
#include "kernels/map.hpp"
#include "kernels/norm.hpp"
#include "layout.hpp"
#include "op_descriptor.hpp"
#include "weighted/norm_gradients.hpp"

namespace voxgrad {
namespace {

void check_per_channel(std::string_view op, const char* role, const Tensor& values, const Tensor& x) {
  if (!values.defined()) return;
  check_precision(op, role, values, x.dtype());
  if (values.shape() != Shape{x.size(1)}) {
    fail("{}: input {} has {} channels, so {} must be ({}), but is {}", op, to_string(x.shape()), x.size(1), role,
         x.size(1), to_string(values.shape()));
  }
}

void check_arguments(std::string_view op, const Tensor& x, const Tensor& weight, const Tensor& bias, double eps) {
  check_floating(op, "input", x);
  if (x.dim() < 2) fail("{}: expected an input (N, C, ...), but got {}", op, to_string(x.shape()));
  check_per_channel(op, "weight", weight, x);
  check_per_channel(op, "bias", bias, x);
  if (!(eps >= 0)) fail("{}: eps must be at least 0, but is {}", op, eps);
}

std::int64_t voxels_of(const Tensor& x) { return count_elements(Shape(x.shape().begin() + 2, x.shape().end())); }

// Each is a name, a value, and whether a printed tape shows it.
OpSettings settings_of(const kernels::Norm& norm, const kernels::NormStatistics& given) {
  const bool training = norm.over_batch && !norm.fixed_statistics;
  return {{"training", training, training},
          {"activation",
           norm.slope == 0   ? "relu"
           : norm.slope == 1 ? "none"
                             : "leaky_relu",
           norm.slope != 1},
          {"negative_slope", norm.slope, false},
          {"eps", norm.eps, false},
          {"channels_per_group", norm.channels_per_group, false},
          {"running_mean", given.mean, false},
          {"running_var", given.variance, false}};
}

// Where it can, this saves y and not x: the next convolution saves y anyway, and x is then freed at once.
kernels::NormOutput normalize(const OpDescriptor& op, const kernels::Norm& norm, const Tensor& x, const Tensor& weight,
                              const Tensor& bias, const kernels::NormStatistics& given = {}) {
  const OpScope scope(op);
  const bool is_deferred = Deferral::applies_to(x);
  const auto [y, statistics] = is_deferred ? kernels::deferred_norm_output(norm, x, weight, bias, given)
                                           : kernels::norm_output(norm, x, weight, bias, given);
  const bool saves_y = !is_deferred && kernels::norm_is_invertible(norm, x.dtype(), weight, bias);
  RecordOptions kept = {.saved = {saves_y ? y : x, weight, bias, statistics.mean, statistics.variance},
                        .settings = settings_of(norm, given)};

  const auto hook = [norm, saves_y](Backward& back) {
    const kernels::NormSaved saved = {.x_or_y = back.saved(0),
                                      .is_output = saves_y,
                                      .weight = back.saved(1),
                                      .bias = back.saved(2),
                                      .statistics = {back.saved(3), back.saved(4)}};
    if (back.is_recorded()) return give_recorded_norm_grads(norm, saved, back);
    const Tensor into = kernels::take_over(back.dy(), saved.x_or_y, kernels::volume_order(saved.x_or_y));
    const kernels::NormGrads grads = kernels::norm_grads(norm, saved, back.dy(), back.needs(0), into);
    back.give(0, grads.dx);
    back.give(1, grads.dweight);
    back.give(2, grads.dbias);
  };
  return {record(op, {x, weight, bias}, y, std::move(kept), hook), statistics};
}

void move_towards(Tensor running, const Tensor& current, double factor, double momentum) {
  if (!running.defined()) return;
  std::vector<double> values = kernels::values_of(running);
  std::ranges::transform(values, kernels::values_of(current), values.begin(),
                         [&](double old, double now) { return old * (1 - momentum) + now * factor * momentum; });
  running.copy_(kernels::tensor_of(values, running.shape(), DType::Float64));
}

}  // namespace

Tensor instance_norm(const Tensor& x, const Tensor& weight, const Tensor& bias, const NormOptions& options) {
  static constexpr OpDescriptor op = {"instance_norm", Batch::Layer};
  check_arguments(op, x, weight, bias, options.eps);
  if (voxels_of(x) == 1) {
    fail("instance_norm: a variance needs more than one voxel in each channel, but input {} has 1",
         to_string(x.shape()));
  }
  const kernels::Norm norm = {.eps = options.eps, .slope = options.activation.negative_slope()};
  return normalize(op, norm, x, weight, bias).y;
}

Tensor group_norm(const Tensor& x, std::int64_t num_groups, const Tensor& weight, const Tensor& bias,
                  const NormOptions& options) {
  static constexpr OpDescriptor op = {"group_norm", Batch::Layer};
  check_arguments(op, x, weight, bias, options.eps);
  if (num_groups < 1 || x.size(1) % num_groups != 0) {
    fail("group_norm: the number of groups must divide the {} channels of input {}, but is {}", x.size(1),
         to_string(x.shape()), num_groups);
  }
  const kernels::Norm norm = {
      .channels_per_group = x.size(1) / num_groups, .eps = options.eps, .slope = options.activation.negative_slope()};
  if (norm.channels_per_group * voxels_of(x) == 1) {
    fail("group_norm: a variance needs more than one value in each group, but input {} in {} groups has 1",
         to_string(x.shape()), num_groups);
  }
  return normalize(op, norm, x, weight, bias).y;
}

Tensor batch_norm(const Tensor& x, const Tensor& running_mean, const Tensor& running_var, const Tensor& weight,
                  const Tensor& bias, const BatchNormFuncOptions& options) {
  static constexpr OpDescriptor in_eval = {"batch_norm", Batch::Layer};
  static constexpr OpDescriptor in_training = {
      .name = "batch_norm", .batch = Batch::Mixed, .advice = "use GroupNorm or InstanceNorm3d, or call eval()"};
  const OpDescriptor& op = options.training ? in_training : in_eval;
  check_arguments(op, x, weight, bias, options.eps);
  check_per_channel(op, "running_mean", running_mean, x);
  check_per_channel(op, "running_var", running_var, x);
  const auto count = static_cast<double>(x.size(0) * voxels_of(x));
  if (options.training && count == 1) {
    fail("batch_norm: training needs more than one value in each channel, but input {} has 1", to_string(x.shape()));
  }
  if (!options.training && !(running_mean.defined() && running_var.defined())) {
    fail("batch_norm: outside training it needs running_mean and running_var, but one is an undefined tensor");
  }
  if (!(options.momentum >= 0 && options.momentum <= 1)) {
    fail("batch_norm: momentum must be from 0 to 1, but is {}", options.momentum);
  }

  const kernels::Norm norm = {.over_batch = true,
                              .fixed_statistics = !options.training,
                              .eps = options.eps,
                              .slope = options.activation.negative_slope()};
  const auto [y, statistics] = normalize(op, norm, x, weight, bias, {running_mean, running_var});
  if (options.training && x.numel() > 0) {
    const NoGrad paused;
    move_towards(running_mean, statistics.mean, 1, options.momentum);
    move_towards(running_var, statistics.variance, count / (count - 1), options.momentum);  // unbiased
  }
  return y;
}

}  // namespace voxgrad
