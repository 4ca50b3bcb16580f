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
    std::atomic<std::int64_t> next = 0;
    std::atomic<bool> failed = false;
    std::exception_ptr error;
    // The team has the same size every time, which lets OpenMP keep it. A thread claims a share of what is left: long
    // stretches of neighbouring tasks at first, which share cache lines, and single ones at last, so all end together.
#pragma omp parallel num_threads(threads)
    try {
      while (!failed && next < tasks) {
        const std::int64_t share = std::max<std::int64_t>((tasks - next) / (3 * threads), 1);
        const std::int64_t first = next.fetch_add(share);
        for (std::int64_t task = first; task < std::min(first + share, tasks) && !failed; ++task) {
          function(body, task, omp_get_thread_num());
        }
      }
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
