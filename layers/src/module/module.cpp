// The tree of modules: building it, walking it and calling it.
#include <algorithm>
#include <optional>
#include <typeinfo>
#include <voxgrad/module.hpp>
#include <voxgrad/name_scope.hpp>
#include <voxgrad/op_layers.hpp>

#include "call_observer.hpp"
#include "checks.hpp"
#include "log.hpp"

namespace voxgrad {
namespace {

std::string join(const std::string& path, const std::string& name) { return path.empty() ? name : path + "." + name; }

// C++ cannot register a member by itself, as Python does, and a network with a forgotten layer still runs and learns
// a little. Calling another network on purpose looks the same, so this only warns: once for each pair of types.
void warn_if_never_added(const Module& called, const Module& caller) {
  if (!called.name().empty() || &called == &caller) return;
  if (called.num_parameters() == 0 && dynamic_cast<const Dropout*>(&called) == nullptr) return;
  log_warning_once(
      fmt::format("{} calls a {} that was never add()ed to it, so its parameters(), state_dict() and eval() miss that",
                  caller.type_name(), called.type_name()));
}

// Scopes nest, so a call adds the part of its module's path that the running module has not added already. That is
// usually one name, but a list between the two is never called: "encoder.0".
class CallScope {
 public:
  explicit CallScope(const Module& module) : outer_(running_) {
    if (outer_ != nullptr) warn_if_never_added(module, *outer_);
    const std::string& path = module.name();
    const bool is_below = outer_ != nullptr && path.starts_with(outer_->name() + ".");
    if (!path.empty()) scope_.emplace(is_below ? path.substr(outer_->name().size() + 1) : path);
    running_ = &module;
  }
  ~CallScope() { running_ = outer_; }
  CallScope(const CallScope&) = delete;
  CallScope& operator=(const CallScope&) = delete;

 private:
  static inline thread_local const Module* running_ = nullptr;
  const Module* outer_;
  std::optional<NameScope> scope_;
};

// An error that already says which module it came from, so that the modules around that one let it pass.
class LocatedError : public Error {
  using Error::Error;
};

}  // namespace

// An op knows only its own name, and a network has many of each op. Users' own kinds of error pass untouched.
Tensor run_in_name_of(const Module& module, const std::function<Tensor()>& forward) {
  const CallScope scope(module);
  try {
    return forward();
  } catch (const Error& error) {
    if (typeid(error) != typeid(Error) || module.name().empty()) throw;
    const std::string message = error.what();
    const bool has_place = message.find(" in " + NameScope::current()) < message.find(':');  // as DetectAnomaly's do
    throw LocatedError(has_place ? message : fmt::format("{} (in module {})", message, module.name()));
  }
}

Tensor Module::operator()(const Tensor& x) {
  CallObserver* observer = CallObserver::current;
  if (observer != nullptr) observer->enter(name(), type_name(), num_parameters());
  Tensor y = run_in_name_of(*this, [&] { return forward(x); });
  if (observer != nullptr) observer->leave(y);
  return y;
}

Tensor Module::forward(const Tensor& /*x*/) {
  fail(
      "{}: it was called with one tensor, but does not override `Tensor forward(const Tensor&)`; if it has another "
      "`forward`, call that by name",
      type_name());
}

// ---- Building

void Module::check_new_name(const std::string& name) const {
  if (name.empty() || name.find('.') != std::string::npos) {
    fail("{}: a name must not be empty or hold a dot, but is \"{}\"", type_name(), name);
  }
  const auto has_it = [&](const auto& member) { return member.name == name; };
  if (std::any_of(slots_.begin(), slots_.end(), has_it) || std::any_of(children_.begin(), children_.end(), has_it)) {
    fail("{}: the name \"{}\" is already taken", type_name(), name);
  }
}

Module& Module::add(const std::string& name, std::unique_ptr<Module> child) {
  check_new_name(name);
  if (child == nullptr) fail("{}: child \"{}\" must be a module, but is a null pointer", type_name(), name);
  child->set_path(join(path_, name));
  children_.push_back({name, std::move(child)});
  return *children_.back().module;
}

Tensor& Module::register_slot(const std::string& name, const Tensor& value, Role role) {
  check_new_name(name);
  if (value.defined()) {
    if (role == Role::Parameter) value.set_requires_grad(true);
    value.set_name(join(path_, name));
  }
  slots_.push_back({name, value, role});
  return slots_.back().value;
}

Tensor& Module::register_parameter(const std::string& name, const Tensor& value) {
  if (value.defined()) check_floating("register_parameter", name, value);
  return register_slot(name, value, Role::Parameter);
}

Tensor& Module::register_buffer(const std::string& name, const Tensor& value) {
  return register_slot(name, value, Role::Buffer);
}

void Module::register_constant(const std::string& name, const Tensor& value) {
  register_slot(name, value, Role::Constant);
}

void Module::set_path(std::string path) {
  path_ = std::move(path);
  for (const Slot& slot : slots_) {
    if (slot.value.defined()) slot.value.set_name(join(path_, slot.name));
  }
  for (const Child& child : children_) child.module->set_path(join(path_, child.name));
}

// ---- Looking inside

void Module::find_slots(const std::string& prefix, std::vector<Found>& found) const {
  for (const Slot& slot : slots_) {
    if (slot.value.defined()) found.push_back({join(prefix, slot.name), &slot, this});
  }
  for (const Child& child : children_) child.module->find_slots(join(prefix, child.name), found);
}

std::vector<Module::Found> Module::slots() const {
  std::vector<Found> found;
  find_slots("", found);
  return found;
}

std::vector<Module::Found> Module::parameter_slots() const {
  std::vector<Found> distinct;
  for (Found& found : slots()) {
    const auto is_this_one = [&](const Found& other) { return other.slot->value.is_same(found.slot->value); };
    if (found.slot->role == Role::Parameter && std::none_of(distinct.begin(), distinct.end(), is_this_one)) {
      distinct.push_back(std::move(found));
    }
  }
  return distinct;
}

std::vector<Tensor> Module::parameters() const {
  std::vector<Tensor> tensors;
  for (const Found& found : parameter_slots()) tensors.push_back(found.slot->value);
  return tensors;
}

std::vector<std::pair<std::string, Tensor>> Module::named_parameters() const {
  std::vector<std::pair<std::string, Tensor>> named;
  for (const Found& found : parameter_slots()) named.emplace_back(found.name, found.slot->value);
  return named;
}

std::vector<std::pair<std::string, Tensor>> Module::named_buffers() const {
  std::vector<std::pair<std::string, Tensor>> named;
  for (const Found& found : slots()) {
    if (found.slot->role != Role::Parameter) named.emplace_back(found.name, found.slot->value);
  }
  return named;
}

std::int64_t Module::num_parameters() const {
  std::int64_t count = 0;
  for (const Found& found : parameter_slots()) {
    if (found.slot->value.requires_grad()) count += found.owner->count_effective(found.slot->value);
  }
  return count;
}

std::vector<std::pair<std::string, Module*>> Module::named_children() const {
  std::vector<std::pair<std::string, Module*>> named;
  named.reserve(children_.size());
  for (const Child& child : children_) named.emplace_back(child.name, child.module.get());
  return named;
}

std::vector<std::pair<std::string, Module*>> Module::named_modules() {
  std::vector<std::pair<std::string, Module*>> named = {{"", this}};
  for (const Child& child : children_) {
    for (const auto& [name, module] : child.module->named_modules()) {
      named.emplace_back(name.empty() ? child.name : join(child.name, name), module);
    }
  }
  return named;
}

Module& Module::child_at(std::int64_t index) const {
  const std::int64_t size = std::ssize(children_);
  if (index < -size || index >= size) fail("{}: it holds {} modules, so there is none at {}", type_name(), size, index);
  return *children_[index < 0 ? index + size : index].module;
}

// ---- Changing the whole tree

Module& Module::train(bool training) {
  training_ = training;
  for (const Child& child : children_) child.module->train(training);
  return *this;
}

Module& Module::set_requires_grad(bool wanted) {
  for (const Tensor& parameter : parameters()) parameter.set_requires_grad(wanted);
  return *this;
}

void Module::zero_grad() {
  for (const Tensor& parameter : parameters()) parameter.zero_grad();
}

}  // namespace voxgrad
