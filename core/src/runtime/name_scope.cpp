#include <voxgrad/name_scope.hpp>

namespace voxgrad {
namespace {
thread_local std::string path;
}

NameScope::NameScope(const std::string& name) : outer_length_(path.size()) {
  if (!path.empty() && !name.empty()) path += '.';
  path += name;
}

NameScope::~NameScope() { path.resize(outer_length_); }

const std::string& NameScope::current() { return path; }

}  // namespace voxgrad
