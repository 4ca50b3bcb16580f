#include <cxxabi.h>

#include <cstdlib>
#include <ostream>
#include <typeinfo>
#include <voxgrad/module.hpp>

namespace voxgrad {
namespace {

void print(std::ostream& out, const Module& module, const std::string& indent) {
  out << module.type_name() << '(' << module.extra_repr();
  const auto children = module.named_children();
  for (const auto& [name, child] : children) {
    out << '\n' << indent << "  (" << name << "): ";
    print(out, *child, indent + "  ");
  }
  if (!children.empty()) out << '\n' << indent;
  out << ')';
}

}  // namespace

std::string Module::type_name() const {
  const char* mangled = typeid(*this).name();
  const std::unique_ptr<char, void (*)(void*)> readable(abi::__cxa_demangle(mangled, nullptr, nullptr, nullptr),
                                                        std::free);
  std::string name = readable ? readable.get() : mangled;  // "voxgrad::ModuleList<voxgrad::Conv3d>"

  // Drop the template arguments at the end, then everything up to the last "::".
  for (int depth = 0; name.back() == '>' || depth > 0; name.pop_back()) {
    depth += name.back() == '>' ? 1 : name.back() == '<' ? -1 : 0;
  }
  return name.substr(name.find_last_of(':') + 1);
}

std::ostream& operator<<(std::ostream& out, const Module& module) {
  print(out, module, "");
  return out;
}

}  // namespace voxgrad
