// What a Profiler collects. op_timing.cpp fills it in, and tape/profiler.cpp shows it.
#pragma once
#include <map>
#include <mutex>
#include <string>
#include <tuple>
#include <voxgrad/profiler.hpp>

namespace voxgrad {

struct Profile {
  ProfilerOptions options;
  double start = 0;
  double last_end = 0;  // of the latest op
  std::map<std::tuple<std::string, std::string, std::string, bool>, ProfileRow> rows;

  // What kernels have said about the op that is running.
  std::string algorithm;
  double flops = 0;

  std::mutex mutex;

  /// The one that this thread reports to, or null. The threads of a `parallel_for` report to their caller's.
  static inline thread_local Profile* current = nullptr;
};

}  // namespace voxgrad
