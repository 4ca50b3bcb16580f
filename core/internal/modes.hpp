// What the scoped objects of a thread, such as a Tape or an Autocast, have switched on.
#pragma once
#include <optional>
#include <string>
#include <vector>
#include <voxgrad/dtype.hpp>

namespace voxgrad {

class Observer;
class OpScope;
struct OpDescriptor;
struct Recording;

struct Modes {
  std::vector<Recording*> tapes = {};     ///< the live ones, innermost last. A NoGrad is a null among them
  std::vector<Observer*> observers = {};  ///< the live ones
  std::optional<DType> autocast = {};
  bool defers = false;                          ///< see Deferral
  std::string scope = {};                       ///< the path of the NameScopes
  const OpScope* op_scope = nullptr;            ///< the outermost one whose op has not been recorded yet
  std::string op_name = {};                     ///< of that op
  const OpDescriptor* op_descriptor = nullptr;  ///< likewise, if it is built in

  /// Every `parallel_for` stays on this thread. A data loader's worker would otherwise start a whole team of threads
  /// beside the one that trains.
  bool is_serial = false;

  /// The tasks of a `parallel_for` have modes of their own, whichever thread runs them, and these are their caller's.
  const Modes* caller = nullptr;
};

/// Those of this thread, or of the task that it is running.
Modes& modes();

}  // namespace voxgrad
