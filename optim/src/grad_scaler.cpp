#include <algorithm>
#include <limits>
#include <voxgrad/grad_scaler.hpp>

#include "checks.hpp"
#include "kernels/copy.hpp"
#include "kernels/map.hpp"
#include "kernels/optimizer.hpp"
#include "op_descriptor.hpp"
#include "settings.hpp"
#include "state.hpp"

namespace voxgrad {
namespace {

using Limits = std::numeric_limits<float>;

// The product is float32, even if x is not: the scale itself is too large for a float16.
Tensor scaled(const Tensor& x, double factor) {
  static constexpr OpDescriptor op = {"scale_loss", Batch::Elementwise, Window::Voxel, LinearIn::All};
  const Tensor y = kernels::map(kernels::Formula::Multiply, working_dtype(x.dtype()), {x, factor});
  return record(op, {x}, y, {}, [factor](Backward& back) { back.give(0, scaled(back.dy(), factor)); });
}

}  // namespace

GradScaler::GradScaler(const GradScalerOptions& options) : options_(options), scale_(options.init_scale) {
  check_at_least("GradScaler", "init_scale", options.init_scale, Limits::min());
  check_at_least("GradScaler", "growth_factor", options.growth_factor, 1);
  check_fraction("GradScaler", "backoff_factor", options.backoff_factor);
  check_at_least("GradScaler", "growth_interval", options.growth_interval, 1);
}

Tensor GradScaler::scale(const Tensor& loss) const {
  check_floating("GradScaler::scale", "the loss", loss);
  return options_.enabled ? scaled(loss, scale_) : loss;
}

void GradScaler::unscale_(Optimizer& optimizer) {
  if (!options_.enabled) return;
  if (unscaled_.contains(&optimizer)) {
    fail("GradScaler::unscale_: these gradients have been unscaled already; call update() at the end of each step");
  }
  Progress& progress = unscaled_[&optimizer];
  for (const ParamGroup& group : optimizer.param_groups()) {
    for (const Tensor& parameter : group.params) {
      if (!parameter.grad().defined()) continue;
      if (parameter.dtype() == DType::Float16) widen_gradient(parameter);  // or the small ones would round to zero
      kernels::scale_in_place(parameter.grad(), 1 / scale_);
      progress.is_finite = progress.is_finite && kernels::all_finite(parameter.grad());
    }
  }
}

bool GradScaler::step(Optimizer& optimizer) {
  if (options_.enabled) {
    if (!unscaled_.contains(&optimizer)) unscale_(optimizer);
    Progress& progress = unscaled_.at(&optimizer);
    if (progress.has_stepped) fail("GradScaler::step: this optimizer has stepped already; call update() first");
    progress.has_stepped = true;
    if (!progress.is_finite) return false;
  }
  optimizer.step();
  return true;
}

void GradScaler::update() {
  if (!options_.enabled) return;
  if (unscaled_.empty()) fail("GradScaler::update: no optimizer has stepped; call step(optimizer) first");
  if (std::ranges::any_of(unscaled_, [](const auto& each) { return !each.second.is_finite; })) {
    scale_ = std::max<double>(scale_ * options_.backoff_factor, Limits::min());
    good_steps_ = 0;
  } else if (++good_steps_ >= options_.growth_interval) {
    if (scale_ * options_.growth_factor <= Limits::max()) scale_ *= options_.growth_factor;
    good_steps_ = 0;
  }
  unscaled_.clear();
}

StateDict GradScaler::state_dict() const {
  return {{"scale", full({}, scale_, DType::Float64)}, {"growth_tracker", full({}, good_steps_, DType::Float64)}};
}

void GradScaler::load_state_dict(const StateDict& state) {
  compare_state(state_dict(), state).refuse_any("GradScaler");
  check_at_least("GradScaler::load_state_dict", "scale", state.at("scale").item(), Limits::min());
  good_steps_ = checked_count("GradScaler::load_state_dict", "growth_tracker", state.at("growth_tracker"));
  scale_ = state.at("scale").item();
}

}  // namespace voxgrad
