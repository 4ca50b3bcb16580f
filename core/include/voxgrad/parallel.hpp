#pragma once
#include <cstdint>

namespace voxgrad {

/// How many threads an op may use. It starts as `OMP_NUM_THREADS`, or else as the number of processors that
/// the process may use, within its container's CPU quota. In a child of `fork()` whose parent had threads, it is 1.
int get_num_threads();
/// Sets that for the whole process. It changes no bit of any result.
void set_num_threads(int threads);

namespace detail {
using TaskFunction = void (*)(const void* body, std::int64_t task, int worker);
void run_tasks(std::int64_t tasks, int threads, TaskFunction function, const void* body);
}  // namespace detail

/// Calls `body(task, worker)` for each task in [0, tasks), in any order, on up to `threads` threads. `worker` is
/// below `threads`, and no two running calls share one, so it can pick a scratch buffer. If a call throws, the
/// tasks not yet begun are dropped and the exception is thrown here. Inside another `parallel_for` it runs serially.
/// The caller's tape does not record the ops in `body`, and refuses a loss whose gradient would pass through them.
template <class Body>
void parallel_for(std::int64_t tasks, int threads, const Body& body) {
  const auto call = [](const void* erased, std::int64_t task, int worker) {
    (*static_cast<const Body*>(erased))(task, worker);
  };
  detail::run_tasks(tasks, threads, call, &body);
}

/// Calls `body(task)` for each task in [0, tasks), on `get_num_threads()` threads.
template <class Body>
void parallel_for(std::int64_t tasks, const Body& body) {
  parallel_for(tasks, get_num_threads(), [&](std::int64_t task, int /*worker*/) { body(task); });
}

}  // namespace voxgrad
