// What the library tells a live Profiler. With none alive, each call here is one test of a pointer.
#pragma once
#include <string>
#include <string_view>
#include <vector>
#include <voxgrad/tensor.hpp>

namespace voxgrad::profile {

bool is_on();

/// Seconds on the profiler's clock; 0 if there is no profiler.
double now();

/// A kernel's word on the op that is running. Several notes add up.
void note(std::string_view algorithm, double flops);

/// Counts an op that `record` was told of. It began when the oldest new tensor among `outputs` and `saved` was made.
void count_forward(const std::string& op, const std::vector<Tensor>& inputs, const std::vector<Tensor>& outputs,
                   const std::vector<Tensor>& saved);

/// Counts work that began at `start` and ends now, such as a backward hook or an optimizer's step.
void count(const std::string& op, const std::string& scope, bool backward, double start, double bytes);

/// The size of the defined tensors among these.
double bytes_of(const std::vector<Tensor>& tensors);

}  // namespace voxgrad::profile
