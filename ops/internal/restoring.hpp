#pragma once
#include <functional>

namespace voxgrad {

/// Runs `work` and then `restore`, also if `work` throws. It does not catch that exception, so a debugger still finds
/// the line that threw it.
inline void restoring(const std::function<void()>& work, const std::function<void()>& restore) {
  struct OnError {
    ~OnError() {
      try {
        if (pending != nullptr) (*pending)();
      } catch (...) {  // the first error is the one to report
      }
    }
    const std::function<void()>* pending;
  } on_error{&restore};
  work();
  on_error.pending = nullptr;
  restore();
}

}  // namespace voxgrad
