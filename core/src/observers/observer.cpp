#include "observer.hpp"

#include <algorithm>

#include "op_descriptor.hpp"
#include "storage/tensor_impl.hpp"

namespace voxgrad {

Observer::Observer() {
  modes().observers.push_back(this);
  ++alive;
}

Observer::~Observer() {
  std::erase(modes().observers, this);
  --alive;
}

bool may_fuse() {
  bool may = true;
  for_each_observer([&](const Observer& observer) { may = may && !observer.needs_each_op(); });
  return may;
}

OpScope::OpScope(std::string_view name) {
  if (is_inside_op()) return;
  modes().op_scope = this;
  modes().op_name = name;
  modes().op_descriptor = nullptr;
  announce_begin();
}

OpScope::OpScope(const OpDescriptor& built_in) : OpScope(built_in.name) {
  if (modes().op_scope == this) modes().op_descriptor = &built_in;
}

OpScope::~OpScope() {
  if (modes().op_scope == this) modes().op_scope = nullptr;
}

void announce(const OpCall& call) {
  const bool is_step = is_inside_op() && (modes().op_name != call.name || modes().op_descriptor != call.descriptor);
  if (!is_step) modes().op_scope = nullptr;
  for_each_observer([&](Observer& observer) { observer.on_op(call, is_step); });
}

void announce_begin() {
  for_each_observer([](Observer& observer) { observer.on_begin(); });
}

void announce(const HookCall& call, const Tape::Watcher& watcher) {
  for_each_observer([&](Observer& observer) { observer.on_hook(call); });
  if (watcher) watcher(call.entry, call.dy, call.dx);
}

bool OpCall::is_view() const {
  return std::ranges::all_of(results, [&](const Tensor& y) { return index_of_base(y, inputs) >= 0; });
}

std::string describe_op(std::string_view op, const std::string& scope) {
  return scope.empty() ? std::string(op) : std::string(op) + " in " + scope;
}

}  // namespace voxgrad
