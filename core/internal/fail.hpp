#pragma once
#include <fmt/format.h>

#include <utility>
#include <voxgrad/error.hpp>

namespace voxgrad {

/// Throws an Error. Start the message with the op or file, then say what was expected and what came.
template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> message, Args&&... args) {
  throw Error(fmt::format(message, std::forward<Args>(args)...));
}

}  // namespace voxgrad
