// The tape's part in activation checkpointing.
#pragma once
#include <functional>
#include <vector>
#include <voxgrad/tensor.hpp>

namespace voxgrad {

/// Returns `first_run()`, whose ops the current tape records without keeping the tensors that they save. When a
/// backward pass needs those, it calls `second_run(kept)`, which must run the same ops on the same values.
Tensor record_without_saving(const std::function<Tensor()>& first_run, std::vector<Tensor> kept,
                             std::function<void(const std::vector<Tensor>& kept)> second_run);

/// Whether the current tape is recording one of those two runs.
bool is_inside_checkpoint();

}  // namespace voxgrad
