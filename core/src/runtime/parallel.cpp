#include <pthread.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdlib>
#include <exception>
#include <utility>
#include <voxgrad/parallel.hpp>

#ifdef _OPENMP
#include <omp.h>
#endif
#if __has_include(<sys/single_threaded.h>)
#include <sys/single_threaded.h>
#endif

#include "cpu_quota.hpp"
#include "fail.hpp"
#include "modes.hpp"
#include "partition.hpp"

namespace voxgrad {
namespace {

int initial_thread_count() {
#ifdef _OPENMP
  const int available = omp_get_max_threads();
  const char* asked = std::getenv("OMP_NUM_THREADS");
  return asked != nullptr && *asked != 0 ? available : std::min(available, cpu_quota().value_or(available));
#else
  return 1;
#endif
}

std::atomic<int>& thread_count() {
  static std::atomic<int> count = initial_thread_count();
  return count;
}

/// While it lives, this thread has the modes of a task. So a task behaves alike on the caller's thread and on any
/// other.
class TaskModes {
 public:
  explicit TaskModes(const Modes& caller)
      : own_{.autocast = caller.autocast,
             .op_scope = caller.op_scope,
             .op_descriptor = caller.op_descriptor,
             .is_serial = caller.is_serial,
             .caller = &caller},
        outer_(std::exchange(current(), &own_)) {}
  ~TaskModes() { current() = outer_; }
  TaskModes(const TaskModes&) = delete;
  TaskModes& operator=(const TaskModes&) = delete;

  static Modes*& current() {
    thread_local struct {
      Modes own;
      Modes* in_force = &own;
    } thread;
    return thread.in_force;
  }

 private:
  Modes own_;
  Modes* outer_;
};

// A child of fork() has only the thread that forked, but OpenMP would wait for ever for the others that it remembers.
// So if the parent may have had other threads, whoever started them, the child runs everything on its one.
std::atomic<bool> has_lost_threads = false;

void after_fork_in_child() {
#if __has_include(<sys/single_threaded.h>)
  if (__libc_single_threaded != 0) return;
#endif
  has_lost_threads = true;
}

[[maybe_unused]] const int watching_forks = pthread_atfork(nullptr, nullptr, after_fork_in_child);

#ifdef _OPENMP
/// The tasks, in a contiguous share for each thread. A thread does its own share first, so from op to op it gets the
/// same part of a tensor, which is then in its cache. Then it helps with the other shares, so that all end together.
class TaskQueues {
 public:
  TaskQueues(std::int64_t tasks, int threads) : shares_{tasks, std::min<std::int64_t>(threads, taken_.size())} {}

  /// Calls `body(task)` on tasks that no other thread has taken, until none is left or it returns false.
  template <class Body>
  void take_all(int worker, const Body& body) {
    for (std::int64_t turn = 0; turn < shares_.parts; ++turn) {
      const std::int64_t share = (worker + turn) % shares_.parts;
      const std::int64_t first = shares_.begin(share);
      const std::int64_t end = shares_.end(share);
      std::atomic<std::int64_t>& taken = taken_[share].count;
      while (first + taken < end) {
        const std::int64_t task = first + taken++;
        if (task < end && !body(task)) return;
      }
    }
  }

 private:
  struct alignas(64) Counter {  // a cache line each
    std::atomic<std::int64_t> count = 0;
  };

  std::array<Counter, 64> taken_;  // with more threads than this, several start on one share
  Partition shares_;
};
#endif

}  // namespace

Modes& modes() { return *TaskModes::current(); }

int get_num_threads() { return has_lost_threads ? 1 : thread_count().load(); }

void set_num_threads(int threads) {
  if (threads < 1) fail("set_num_threads: expected 1 or more, but got {}", threads);
  thread_count() = threads;
}

void detail::run_tasks(std::int64_t tasks, int threads, TaskFunction function, const void* body) {
  if (threads < 1) fail("parallel_for: expected 1 or more threads, but got {}", threads);
  const Modes& callers = modes();
#ifdef _OPENMP
  if (threads > 1 && tasks > 1 && omp_in_parallel() == 0 && !has_lost_threads && !callers.is_serial) {
    TaskQueues queues(tasks, threads);
    std::atomic<bool> failed = false;
    std::exception_ptr error;
    // The team has the same size every time, which lets OpenMP keep it.
#pragma omp parallel num_threads(threads)
    {
      const TaskModes task_modes(callers);
      try {
        const int worker = omp_get_thread_num();
        queues.take_all(worker, [&](std::int64_t task) {
          function(body, task, worker);
          return !failed;
        });
      } catch (...) {
        if (!failed.exchange(true)) error = std::current_exception();
      }
    }
    if (error) std::rethrow_exception(error);
    return;
  }
#endif
  const TaskModes task_modes(callers);
  for (std::int64_t task = 0; task < tasks; ++task) function(body, task, 0);
}

}  // namespace voxgrad
