// How the tape says what has run, to whatever is watching. None of these calls changes a value or a gradient.
#pragma once
#include "observer.hpp"

namespace voxgrad {

/// An op has run. If it is recorded, it is the last entry of the current tape.
void announce(const OpCall& call, bool is_recorded);

/// A hook begins, and has run.
void announce_begin();
void announce(const HookCall& call, const Tape::Watcher& watcher);

}  // namespace voxgrad
