#include <algorithm>
#include <functional>
#include <span>
#include <voxgrad/mpi.hpp>

#include "checks.hpp"
#include "kernels/optimizer.hpp"
#include "layout.hpp"
#include "world.hpp"

namespace voxgrad::mpi {
namespace {

// Every message pays the network's latency, so small tensors travel together. At this size the latency is a few
// percent of a message's time even on Ethernet, and the copy is still small beside a network's activations.
constexpr std::int64_t bucket_bytes = 4 << 20;

/// Changes a flat tensor of up to `bucket_bytes`, in step with the other ranks.
using Exchange = std::function<void(Tensor flat)>;

// Packs tensors of one dtype in logical order, so that their strides may differ from rank to rank.
void exchange_bucket(std::span<Tensor> tensors, std::int64_t elements, const Exchange& exchange) {
  const Tensor bucket = empty({elements}, tensors[0].dtype());
  std::vector<Tensor> places;
  std::int64_t end = 0;
  for (const Tensor& tensor : tensors) {
    end += tensor.numel();
    places.push_back(bucket.slice(0, end - tensor.numel(), end).reshape(tensor.shape()).copy_(tensor.detach()));
  }
  const std::int64_t step = bucket_bytes / size_of(bucket.dtype());  // one large tensor takes several messages
  for (std::int64_t first = 0; first < elements; first += step) exchange(bucket.slice(0, first, first + step));
  for (std::size_t i = 0; i < tensors.size(); ++i) tensors[i].copy_(places[i]);
}

void exchange_in_buckets(std::vector<Tensor> tensors, const Exchange& exchange) {
  if (get_world_size() == 1) return;
  std::stable_sort(tensors.begin(), tensors.end(), [](const auto& a, const auto& b) { return a.dtype() < b.dtype(); });
  for (auto first = tensors.begin(), last = first; first != tensors.end(); first = last) {
    std::int64_t elements = 0;
    do {
      elements += (last++)->numel();
    } while (last != tensors.end() && last->dtype() == first->dtype() &&
             (elements + last->numel()) * size_of(first->dtype()) <= bucket_bytes);
    exchange_bucket({first, last}, elements, exchange);
  }
}

Exchange reducing(ReduceOp op) {
  return [op](Tensor flat) {
    const DType dtype = flat.dtype();
    if (is_half(dtype)) {  // MPI has no half types, and sums in them would be poor
      const Tensor wide = flat.detach().to(DType::Float32);
      reducing(op)(wide);
      flat.copy_(wide);
      return;
    }
    MPI_Allreduce(MPI_IN_PLACE, bytes_to_write(flat), flat.numel(),
                  dtype == DType::Int32     ? MPI_INT32_T
                  : dtype == DType::Float32 ? MPI_FLOAT
                                            : MPI_DOUBLE,
                  op == ReduceOp::Min   ? MPI_MIN
                  : op == ReduceOp::Max ? MPI_MAX
                                        : MPI_SUM,
                  World::get().communicator());
    if (op == ReduceOp::Avg) kernels::scale_in_place(flat, 1.0 / get_world_size());
  };
}

Exchange broadcasting(int source) {
  return [source](const Tensor& flat) {
    MPI_Bcast(bytes_to_write(flat), flat.numel() * size_of(flat.dtype()), MPI_BYTE, source,
              World::get().communicator());
  };
}

// What the ranks must agree on: "float32 (8, 1, 3, 3, 3) float32 (8) "
std::string describe(std::string_view op, const std::vector<Tensor>& tensors) {
  std::string text;
  for (const Tensor& tensor : tensors) {
    check_defined(op, "tensor", tensor);
    text += fmt::format("{} {} ", to_string(tensor.dtype()), to_string(tensor.shape()));
  }
  return text;
}

void broadcast_all(const std::vector<Tensor>& tensors, int source) {
  constexpr std::string_view op = "mpi::broadcast";
  if (source < 0 || source >= get_world_size()) {
    fail("{}: expected a source from 0 to {}, got {}", op, get_world_size() - 1, source);
  }
  World::get().roll_call(op, fmt::format("{}from rank {}", describe(op, tensors), source));
  exchange_in_buckets(tensors, broadcasting(source));
}

}  // namespace

int get_rank() { return World::get().rank(); }

int get_world_size() { return World::get().size(); }

void average_gradients(const std::vector<Tensor>& parameters) {
  constexpr std::string_view op = "mpi::average_gradients";
  const std::string description = describe(op, parameters);
  std::vector<std::int32_t> has_gradient(parameters.size());
  for (std::size_t i = 0; i < parameters.size(); ++i) has_gradient[i] = parameters[i].grad().defined() ? 1 : 0;

  World::get().roll_call(op, description);
  // Buckets must line up, so a rank whose batch did not reach a parameter sends zeros if any other has a gradient.
  const Tensor on_any_rank = tensor(has_gradient);
  exchange_in_buckets({on_any_rank}, reducing(ReduceOp::Max));
  std::vector<Tensor> gradients;
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    if (on_any_rank.data<std::int32_t>()[i] == 0) continue;
    if (has_gradient[i] == 0) parameters[i].set_grad(zeros_like(parameters[i]));
    gradients.push_back(parameters[i].grad());
  }
  exchange_in_buckets(gradients, reducing(ReduceOp::Avg));
}

void broadcast(const StateDict& state, int source) {
  std::vector<Tensor> tensors;
  for (const auto& [name, tensor] : state) tensors.push_back(tensor);
  broadcast_all(tensors, source);
}

void broadcast(const Tensor& tensor, int source) { broadcast_all({tensor}, source); }

std::string broadcast(const std::string& text, int source) {
  const Tensor length = full({}, text.size(), DType::Float64);
  broadcast(length, source);
  std::string copy = text;
  copy.resize(length.item());
  broadcast(from_blob(copy.data(), {std::ssize(copy)}, {}, DType::UInt8), source);
  return copy;
}

void all_reduce(const Tensor& tensor, ReduceOp op) {
  constexpr std::string_view name = "mpi::all_reduce";
  check_defined(name, "tensor", tensor);
  if (!is_floating_point(tensor.dtype()) && (tensor.dtype() != DType::Int32 || op == ReduceOp::Avg)) {
    fail("{}: expected floats or, except for Avg, int32, got {}", name, to_string(tensor.dtype()));
  }
  World::get().roll_call(name, fmt::format("{}and ReduceOp {}", describe(name, {tensor}), static_cast<int>(op)));
  exchange_in_buckets({tensor}, reducing(op));
}

double all_reduce(double value, ReduceOp op) {
  const Tensor number = full({}, value, DType::Float64);
  all_reduce(number, op);
  return number.item();
}

void barrier() { World::get().roll_call("mpi::barrier", ""); }

}  // namespace voxgrad::mpi
