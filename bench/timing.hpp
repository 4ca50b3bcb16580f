#pragma once
#include <algorithm>
#include <chrono>
#include <functional>
#include <vector>

/// The median of at least five calls and `least_ms` in all, after two calls to warm up. timing.py does the same.
inline double median_ms(const std::function<void()>& work, double least_ms = 500) {
  work();
  work();
  std::vector<double> times;
  for (double total = 0; times.size() < 5 || total < least_ms; total += times.back()) {
    const auto start = std::chrono::steady_clock::now();
    work();
    times.push_back(std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count());
  }
  std::ranges::sort(times);
  return times[times.size() / 2];
}
