// Data-parallel training: `mpirun -n 4 ./train` runs four copies of a program, called ranks, each on its own batches.
//
//   mpi::broadcast(net.state_dict());            // once: every rank starts from rank 0's weights
//   manual_seed(seed + mpi::get_rank());         // once: every rank draws other batches
//   mpi::average_gradients(net.parameters());    // each step, between backward and the optimizer
//
// Link voxgrad::mpi. The first call starts MPI, unless the program has; without a launcher there is one rank, and MPI
// is never started. Every rank must make the same calls in the same order, from one thread at a time. If a rank makes
// another call, or has ended, the call throws on the others instead of waiting for ever.
#pragma once
#include <string>
#include <vector>
#include <voxgrad/tensor.hpp>

namespace voxgrad::mpi {

/// This process's number, from 0.
int get_rank();
/// How many ranks there are.
int get_world_size();

/// Replaces each gradient with its mean over the ranks. Where only some ranks have one, the others count as zero; a
/// parameter that has none on any rank still has none.
void average_gradients(const std::vector<Tensor>& parameters);

/// Overwrites the elements with those on rank `source`. A module's `state_dict()` shares its memory, so it changes too.
void broadcast(const StateDict& state, int source = 0);
void broadcast(const Tensor& tensor, int source = 0);
/// Returns the text that rank `source` gave.
[[nodiscard]] std::string broadcast(const std::string& text, int source = 0);

enum class ReduceOp { Sum, Avg, Min, Max };

/// Combines the ranks' elements, in place: float32, float64 or, except for `Avg`, int32. Never recorded.
void all_reduce(const Tensor& tensor, ReduceOp op = ReduceOp::Sum);
/// Returns the ranks' numbers, combined: a mean loss, or whether any rank wants to stop.
[[nodiscard]] double all_reduce(double value, ReduceOp op = ReduceOp::Sum);

/// Waits until every rank has come here.
void barrier();

}  // namespace voxgrad::mpi
