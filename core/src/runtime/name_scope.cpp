#include <voxgrad/name_scope.hpp>

#include "fail.hpp"
#include "modes.hpp"

namespace voxgrad {

NameScope::NameScope(const std::string& name) : outer_length_(modes().scope.size()) {
  std::string& path = modes().scope;
  if (path.empty()) path = current();  // a task goes on from its caller's
  if (!path.empty() && !name.empty()) path += '.';
  path += name;
}

NameScope::~NameScope() { modes().scope.resize(outer_length_); }

const std::string& NameScope::current() {
  const Modes* own = &modes();
  while (own->scope.empty() && own->caller != nullptr) own = own->caller;
  return own->scope;
}

// An op knows only its own name, and a network has many of each op.
void throw_error(std::string message) {
  const std::string& scope = NameScope::current();
  const bool has_place =
      message.find(" in " + scope) < message.find(':') || message.find(" (in module ") != message.npos;
  if (!scope.empty() && !has_place) message += " (in module " + scope + ")";
  throw Error(message);
}

}  // namespace voxgrad
