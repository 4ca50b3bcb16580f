#include <algorithm>
#include <array>
#include <atomic>
#include <exception>
#include <voxgrad/parallel.hpp>

#ifdef _OPENMP
#include <omp.h>
#endif

#include "fail.hpp"

namespace voxgrad {
namespace {

std::atomic<int>& thread_count() {
#ifdef _OPENMP
  static std::atomic<int> count = omp_get_max_threads();
#else
  static std::atomic<int> count = 1;
#endif
  return count;
}

#ifdef _OPENMP
/// The tasks, in a stretch for each thread. A thread does its own first, so from op to op it gets the same part of a
/// tensor, which is then in its cache. Then it helps with the others, so that all end together.
class Stretches {
 public:
  Stretches(std::int64_t tasks, int threads) : tasks_(tasks), count_(std::min<int>(threads, taken_.size())) {}

  /// Calls `body(task)` on tasks that no other thread has taken, until none is left or it returns false.
  template <class Body>
  void take_all(int worker, const Body& body) {
    for (int turn = 0; turn < count_; ++turn) {
      const int stretch = (worker + turn) % count_;
      const std::int64_t first = start_of(stretch);
      const std::int64_t end = start_of(stretch + 1);
      std::atomic<std::int64_t>& taken = taken_[stretch].count;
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

  std::int64_t start_of(int stretch) const { return tasks_ / count_ * stretch + tasks_ % count_ * stretch / count_; }

  std::array<Counter, 64> taken_;  // more threads than these share stretches
  std::int64_t tasks_;
  int count_;
};
#endif

}  // namespace

int get_num_threads() { return thread_count(); }

void set_num_threads(int threads) {
  if (threads < 1) fail("set_num_threads: expected 1 or more, but got {}", threads);
  thread_count() = threads;
}

void detail::run_tasks(std::int64_t tasks, int threads, TaskFunction function, const void* body) {
  if (threads < 1) fail("parallel_for: expected 1 or more threads, but got {}", threads);
#ifdef _OPENMP
  if (threads > 1 && tasks > 1 && omp_in_parallel() == 0) {
    Stretches stretches(tasks, threads);
    std::atomic<bool> failed = false;
    std::exception_ptr error;
    // The team has the same size every time, which lets OpenMP keep it.
#pragma omp parallel num_threads(threads)
    try {
      const int worker = omp_get_thread_num();
      stretches.take_all(worker, [&](std::int64_t task) {
        function(body, task, worker);
        return !failed;
      });
    } catch (...) {
      if (!failed.exchange(true)) error = std::current_exception();
    }
    if (error) std::rethrow_exception(error);
    return;
  }
#endif
  for (std::int64_t task = 0; task < tasks; ++task) function(body, task, 0);
}

}  // namespace voxgrad
