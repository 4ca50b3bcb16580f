#pragma once
#include <functional>
#include <utility>
#include <voxgrad/module.hpp>

namespace voxgrad {

/// Runs `forward` as if it were the module's own: tapes, profiles and errors then give the module's name.
Tensor run_in_name_of(const Module& module, const std::function<Tensor()>& forward);

/// While it lives, it is told of each module that this thread calls.
class CallObserver {
 public:
  CallObserver() : outer_(std::exchange(current, this)) {}
  virtual ~CallObserver() { current = outer_; }
  CallObserver(const CallObserver&) = delete;
  CallObserver& operator=(const CallObserver&) = delete;

  /// `parameters` counts the trainable numbers.
  virtual void enter(const std::string& name, const std::string& type, std::int64_t parameters) = 0;
  virtual void leave(const Tensor& y) = 0;

  static inline thread_local CallObserver* current = nullptr;

 private:
  CallObserver* outer_;
};

}  // namespace voxgrad
