#pragma once

namespace voxgrad {

/// Where in the source a function is called. The compiler fills it in, so leave it out of your calls.
/// By it `save_onnx` can tell that a network's own code has looked at a size.
struct CallSite {
  struct Here {};
  CallSite(Here /*unused*/ = {}, const char* in_file = __builtin_FILE(), int at_line = __builtin_LINE())
      : file(in_file), line(at_line) {}

  const char* file;
  int line;
};

}  // namespace voxgrad
