#include <unordered_map>
#include <voxgrad/optimizer.hpp>
#include <voxgrad/tape.hpp>

#include "checks.hpp"
#include "profile.hpp"
#include "settings.hpp"
#include "state.hpp"

namespace voxgrad {
namespace {

void check_trainable(const std::string& who, const Tensor& parameter) {
  check_floating(who, "a parameter", parameter);
  if (!parameter.is_leaf()) {
    fail("{}: a parameter must be a leaf, but {} is a view of one or the result of an op", who,
         to_string(parameter.shape()));
  }
  for (std::int64_t axis = 0; axis < parameter.dim(); ++axis) {
    if (parameter.size(axis) > 1 && parameter.strides()[axis] == 0 && parameter.numel() > 0) {
      fail("{}: the elements of parameter {} share memory; clone() it", who, to_string(parameter.shape()));
    }
  }
}

std::string state_key(std::size_t parameter, const std::string& name) {
  return fmt::format("state.{}.{}", parameter, name);
}

std::string group_key(std::size_t group, const std::string& name) {
  return fmt::format("param_groups.{}.{}", group, name);
}

}  // namespace

Optimizer::Optimizer(const ParamGroups& parameters, Rule rule) : rule_(std::move(rule)) {
  for (const ParamGroup& group : parameters.groups()) add_param_group(group);
  if (entries_.empty()) {
    fail("{}: expected at least one parameter, but got none; a module lists only layers that were add()ed", rule_.name);
  }
}

void Optimizer::add_param_group(const ParamGroup& group) {
  const double lr = group.lr.value_or(rule_.lr);
  const double weight_decay = group.weight_decay.value_or(rule_.weight_decay);
  check_at_least(rule_.name, "lr", lr, 0);
  check_at_least(rule_.name, "weight_decay", weight_decay, 0);

  const std::size_t index = rates_->size();
  std::vector<Entry> entries = entries_;
  std::unordered_map<std::uint64_t, std::size_t> group_of;
  for (const Entry& entry : entries) group_of[identity_of(entry.parameter)] = entry.group;
  for (const Tensor& parameter : group.params) {
    check_trainable(rule_.name, parameter);
    const auto [known, is_new] = group_of.emplace(identity_of(parameter), index);
    if (is_new) entries.push_back({.parameter = parameter, .group = index});
    if (known->second != index) {
      fail("{}: parameter \"{}\" {} is in group {} and in group {}, but may be in only one", rule_.name,
           parameter.name(), to_string(parameter.shape()), known->second, index);
    }
  }
  entries_ = std::move(entries);
  rates_->push_back({.initial = lr, .current = lr});
  weight_decays_.push_back(weight_decay);
}

std::vector<ParamGroup> Optimizer::param_groups() const {
  std::vector<ParamGroup> groups(rates_->size());
  for (std::size_t i = 0; i < groups.size(); ++i) {
    groups[i] = {.lr = (*rates_)[i].current, .weight_decay = weight_decays_[i]};
  }
  for (const Entry& entry : entries_) groups[entry.group].params.push_back(entry.parameter);
  return groups;
}

void Optimizer::step() {
  const NoGrad unrecorded;
  const double start = profile::now();
  double bytes = 0;
  for (Entry& entry : entries_) {
    const Tensor gradient = entry.parameter.grad();
    if (!gradient.defined()) continue;
    while (entry.state.size() < rule_.state_names.size()) entry.state.push_back(zeros_like(entry.parameter));
    const DType dtype = working_dtype(entry.parameter.dtype());
    // `Module::to` may have changed the parameter's dtype since the last step.
    for (Tensor& state : entry.state) state = state.to(dtype);

    // A half-precision parameter is updated in a float32 copy, and then rounded. Any other is its own "copy".
    const Tensor parameter = entry.parameter.to(dtype);
    apply({.parameter = parameter,
           .gradient = gradient.to(dtype),
           .state = entry.state,
           .step = ++entry.steps,
           .lr = (*rates_)[entry.group].current,
           .weight_decay = weight_decays_[entry.group]});
    if (!parameter.is_same(entry.parameter)) entry.parameter.copy_(parameter);
    // The gradient is read; the parameter and its state are read and written.
    if (profile::is_on()) bytes += profile::bytes_of({gradient}) * (3 + 2 * entry.state.size());
  }
  if (profile::is_on()) profile::count(rule_.name, "", /*backward=*/false, start, bytes);
}

void Optimizer::zero_grad() {
  for (const Entry& entry : entries_) entry.parameter.zero_grad();
}

Optimizer::Rate& Optimizer::rate_of(std::int64_t group) const {
  if (group < 0 || group >= std::ssize(*rates_)) {
    fail("{}: expected a group from 0 to {}, but got {}", rule_.name, rates_->size() - 1, group);
  }
  return (*rates_)[group];
}

double Optimizer::lr(std::int64_t group) const { return rate_of(group).current; }

void Optimizer::set_lr(double lr) {
  for (std::int64_t group = 0; group < std::ssize(*rates_); ++group) set_lr(lr, group);
}

void Optimizer::set_lr(double lr, std::int64_t group) {
  check_at_least(rule_.name, "lr", lr, 0);
  rate_of(group) = {.initial = lr, .current = lr};
}

StateDict Optimizer::state_dict() const {
  StateDict state;
  for (std::size_t i = 0; i < rates_->size(); ++i) {
    state[group_key(i, "initial_lr")] = full({}, (*rates_)[i].initial, DType::Float64);
    state[group_key(i, "lr")] = full({}, (*rates_)[i].current, DType::Float64);
  }
  for (std::size_t i = 0; i < entries_.size(); ++i) {
    const Entry& entry = entries_[i];
    state[state_key(i, "step")] = full({}, entry.steps, DType::Float64);
    for (std::size_t k = 0; k < entry.state.size(); ++k) state[state_key(i, rule_.state_names[k])] = entry.state[k];
  }
  return state;
}

void Optimizer::load_state_dict(const StateDict& state) {
  // A parameter has running averages once it has taken a step, so the step counts say which keys to expect.
  StateDict expected = state_dict();
  for (std::size_t i = 0; i < entries_.size(); ++i) {
    const auto steps = state.find(state_key(i, "step"));
    const bool has_stepped = steps != state.end() && is_count(steps->second) && steps->second.item() > 0;
    for (const std::string& name : rule_.state_names) {
      expected.erase(state_key(i, name));
      if (has_stepped) expected[state_key(i, name)] = entries_[i].parameter;
    }
  }
  compare_state(expected, state).refuse_any(rule_.name);

  const std::string who = rule_.name + "::load_state_dict";
  std::vector<Rate> rates(rates_->size());
  for (std::size_t i = 0; i < rates.size(); ++i) {
    rates[i] = {.initial = state.at(group_key(i, "initial_lr")).item(), .current = state.at(group_key(i, "lr")).item()};
    check_at_least(who, group_key(i, "initial_lr"), rates[i].initial, 0);
    check_at_least(who, group_key(i, "lr"), rates[i].current, 0);
  }
  std::vector<Entry> entries = entries_;
  for (std::size_t i = 0; i < entries.size(); ++i) {
    entries[i].steps = checked_count(who, state_key(i, "step"), state.at(state_key(i, "step")));
    entries[i].state.clear();
    if (entries[i].steps == 0) continue;
    for (const std::string& name : rule_.state_names) {
      const Tensor& parameter = entries[i].parameter;
      entries[i].state.push_back(
          empty_like(parameter).to(working_dtype(parameter.dtype())).copy_(state.at(state_key(i, name))));
    }
  }
  *rates_ = std::move(rates);
  entries_ = std::move(entries);
}

}  // namespace voxgrad
