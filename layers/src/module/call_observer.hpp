#pragma once
#include <voxgrad/module.hpp>

namespace voxgrad {

/// While it lives, it is told of each module that this thread calls.
class CallObserver {
 public:
  CallObserver() : outer_(std::exchange(current, this)) {}
  virtual ~CallObserver() { current = outer_; }
  CallObserver(const CallObserver&) = delete;
  CallObserver& operator=(const CallObserver&) = delete;

  virtual void enter(const Module& module) = 0;
  virtual void leave(const Tensor& y) = 0;

  static inline thread_local CallObserver* current = nullptr;

 private:
  CallObserver* outer_;
};

}  // namespace voxgrad
