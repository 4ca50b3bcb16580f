#pragma once

namespace voxgrad {

/// From now on, every `parallel_for` that this thread calls runs on this thread alone. A background thread, such as a
/// data loader's worker, would otherwise start a whole team of threads beside the one that trains.
void make_this_thread_serial();

}  // namespace voxgrad
