// The tree of modules: building it and walking it.
#include <atomic>
#include <unordered_set>
#include <voxgrad/module.hpp>

#include "checks.hpp"
#include "state.hpp"

namespace voxgrad {

static std::string join(const std::string& path, const std::string& name) {
  return path.empty() ? name : path + "." + name;
}

Tensor Module::forward(const Tensor& /*x*/) {
  fail(
      "{}: it was called with one tensor, but does not override `Tensor forward(const Tensor&)`; if it has another "
      "`forward`, call that by name",
      type_name());
}

// ---- Building

std::uint64_t Module::new_network() {
  static std::atomic<std::uint64_t> last = standalone;
  return ++last;
}

void Module::take_name(const std::string& name) {
  if (name.empty() || name.find('.') != std::string::npos) {
    fail("{}: a name must not be empty or hold a dot, but is \"{}\"", type_name(), name);
  }
  if (!names_.insert(name).second) {
    fail("{}: the name \"{}\" is already taken", type_name(), name);
  }
}

Module& Module::add(const std::string& name, std::unique_ptr<Module> child) {
  if (child == nullptr) fail("{}: child \"{}\" must be a module, but is a null pointer", type_name(), name);
  take_name(name);
  child->set_place(join(path_, name), network_);
  children_.push_back({name, std::move(child)});
  return *children_.back().module;
}

Tensor& Module::register_slot(const std::string& name, const Tensor& value, Role role) {
  take_name(name);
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

Module& Module::set_standalone() {
  set_place(path_, standalone);
  return *this;
}

void Module::set_place(std::string path, std::uint64_t network) {
  network_ = network;
  path_ = std::move(path);
  for (const Slot& slot : slots_) {
    if (slot.value.defined()) slot.value.set_name(join(path_, slot.name));
  }
  for (const Child& child : children_) child.module->set_place(join(path_, child.name), network);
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
  std::unordered_set<std::uint64_t> seen;
  for (Found& found : slots()) {
    if (found.slot->role == Role::Parameter && seen.insert(identity_of(found.slot->value)).second) {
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
