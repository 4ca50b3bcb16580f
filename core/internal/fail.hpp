#pragma once
#include <fmt/format.h>

#include <string>
#include <utility>
#include <voxgrad/error.hpp>

namespace voxgrad {

/// Throws an Error with this message, to which it adds the module that is running. Nothing catches it on its way up, so
/// a debugger finds the stack as it was.
[[noreturn]] void throw_error(std::string message);

/// Throws an Error. Start the message with the op or file, then say what was expected and what came.
template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> message, Args&&... args) {
  throw_error(fmt::format(message, std::forward<Args>(args)...));
}

}  // namespace voxgrad
