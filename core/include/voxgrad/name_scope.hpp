#pragma once
#include <cstddef>
#include <string>

namespace voxgrad {

/// Labels the ops that this thread runs while it lives. Scopes nest, joined by dots. Calling a module opens one.
class NameScope {
 public:
  [[nodiscard]] explicit NameScope(const std::string& name);
  ~NameScope();
  NameScope(const NameScope&) = delete;
  NameScope& operator=(const NameScope&) = delete;

  /// "encoder.0.conv1", or "" outside all scopes.
  static const std::string& current();

 private:
  std::size_t outer_length_;
};

}  // namespace voxgrad
