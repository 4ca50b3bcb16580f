// What kernels and optimizers tell a live Profiler. With none alive, each call here is one test.
#pragma once
#include <string>
#include <string_view>
#include <vector>
#include <voxgrad/tensor.hpp>

namespace voxgrad::profile {

bool is_on();

/// Seconds on the profiler's clock; 0 if there is no profiler.
double now();

/// Lets a kernel report its algorithm and its arithmetic for the op that is running. Several notes add up.
void note(std::string_view algorithm, double flops);

/// Counts work that began at `start` and ends now, and that is no op, such as an optimizer's step.
void count(const std::string& op, const std::string& scope, bool backward, double start, double bytes);

/// The size of the defined tensors among these.
inline double bytes_of(const std::vector<Tensor>& tensors) {
  std::int64_t bytes = 0;
  for (const Tensor& tensor : tensors) bytes += tensor.defined() ? tensor.numel() * size_of(tensor.dtype()) : 0;
  return static_cast<double>(bytes);
}

}  // namespace voxgrad::profile
