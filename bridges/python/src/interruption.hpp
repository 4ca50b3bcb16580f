// Python handles Ctrl-C only when it gets to run, so long work gives it a turn now and then.
#pragma once
#include <nanobind/nanobind.h>

#include <chrono>
#include <memory>

#include "observer.hpp"

namespace voxgrad::python {

/// A Python exception on its way out through the library. It is no std::exception, which `predict_files` would take for
/// the failure of one scan.
struct Interruption {
  std::shared_ptr<nanobind::python_error> error;
};

/// Runs the handlers of any signals that have come, and then `callback`.
template <class Callback>
void let_python_run(const Callback& callback) {
  const nanobind::gil_scoped_acquire acquired;
  try {
    if (PyErr_CheckSignals() != 0) throw nanobind::python_error();
    callback();
  } catch (nanobind::python_error& error) {
    throw Interruption{std::make_shared<nanobind::python_error>(std::move(error))};
  }
}

/// While it lives, Python gets a turn between the layers of a network.
class SignalWatcher : Observer {
  bool needs_each_op() const override { return false; }
  void on_enter(const std::string& /*name*/, const std::string& /*type*/, std::int64_t /*parameters*/) override {
    // Taking the GIL from a busy thread takes 5 ms, which is longer than many a layer does.
    if (std::chrono::steady_clock::now() - last_turn_ < std::chrono::milliseconds(100)) return;
    let_python_run([] {});
    last_turn_ = std::chrono::steady_clock::now();
  }

  std::chrono::steady_clock::time_point last_turn_ = std::chrono::steady_clock::now();
};

}  // namespace voxgrad::python
