#include <algorithm>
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
    std::atomic<bool> failed = false;
    std::exception_ptr error;
    // The team has the same size every time, which lets OpenMP keep it. A guided schedule starts each thread on a long
    // stretch of neighbouring tasks, which share cache lines, and ends on single ones, so that all finish together.
#pragma omp parallel for num_threads(threads) schedule(guided)
    for (std::int64_t task = 0; task < tasks; ++task) {
      try {
        if (!failed) function(body, task, omp_get_thread_num());
      } catch (...) {
        if (!failed.exchange(true)) error = std::current_exception();
      }
    }
    if (error) std::rethrow_exception(error);
    return;
  }
#endif
  for (std::int64_t task = 0; task < tasks; ++task) function(body, task, 0);
}

}  // namespace voxgrad
