// Putting one module in another's place. Through a `Module&`, C++ assigns only the `Module` part of an object: the old
// `forward` would go on running, with references to parameters that are gone. Such assignments are refused.
#include <algorithm>
#include <typeinfo>
#include <voxgrad/module.hpp>

#include "fail.hpp"

namespace voxgrad {

// The assignment operators of derived classes end here, and so does an assignment from a `Module&&`.
Module& Module::operator=(Module&& other) {  // NOLINT(performance-noexcept-move-constructor)
  if (this == &other) return *this;
  const bool is_child = !path_.empty();
  const bool holds_other =
      std::ranges::any_of(named_modules(), [&](const auto& part) { return part.second == &other; });
  if (holds_other || (is_child && (typeid(*this) != typeid(other) || !slots_.empty()))) refuse_assignment(other);
  slots_ = std::move(other.slots_);
  children_ = std::move(other.children_);
  training_ = other.training_;
  names_ = std::move(other.names_);
  forward_hooks_ = std::move(other.forward_hooks_);
  set_place(path_, network_);
  return *this;
}

// Here the left side is a `Module&`, and the right side's class is known. Outside a network, this may also be a
// hand-written assignment operator that goes on to assign its own members.
void Module::check_assignment(const Module& other, bool is_assignable, bool has_members) const {
  if (typeid(*this) != typeid(other) || !is_assignable || (has_members && !path_.empty())) refuse_assignment(other);
}

void Module::refuse_assignment(const Module& other) const {
  fail(
      "{}: a {} cannot be assigned to {}, because only a part of it would arrive; in a Sequential or a ModuleList, "
      "call replace(index, module)",
      type_name(), other.type_name(), path_.empty() ? "it" : "module " + path_);
}

Module& Module::replace_child(std::int64_t index, std::unique_ptr<Module> child) {
  child->set_place(child_at(index).path_, network_);
  std::unique_ptr<Module>& place = children_[index < 0 ? index + std::ssize(children_) : index].module;
  place = std::move(child);
  return *place;
}

}  // namespace voxgrad
