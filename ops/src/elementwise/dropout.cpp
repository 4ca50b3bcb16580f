#include <algorithm>
#include <optional>
#include <voxgrad/dropout.hpp>

#include "checks.hpp"
#include "kernels/bernoulli.hpp"
#include "kernels/map.hpp"
#include "op_descriptor.hpp"

namespace voxgrad {
namespace {

using kernels::Formula;

// y = x kept / (1 - p), and dx = dy kept / (1 - p).
Tensor keep(const OpDescriptor& op, const Tensor& x, const Tensor& kept, double p) {
  const Tensor y = kernels::map(Formula::ScaledProduct, {x, kept, p == 1 ? 0 : 1 / (1 - p)});
  return record(op, {x}, y, {.saved = {kept}, .settings = {{"p", p}}},
                [&op, p](Backward& back) { back.give(0, keep(op, back.dy(), back.saved(0), p)); });
}

// If `rank` is given, x must have that many axes, and one draw covers a whole channel.
Tensor drop(const OpDescriptor& op, const Tensor& x, std::optional<std::int64_t> rank, double p, bool training,
            Generator& generator) {
  check_floating(op, "input", x);
  check_fraction(op, "p", p);
  if (rank && x.dim() != *rank)
    fail("{}: expected an input with {} axes, but got {}", op.name, *rank, to_string(x.shape()));
  if (!training || p == 0) return x;

  const OpScope scope(op);
  Shape draws = x.shape();
  if (rank) std::fill(draws.begin() + 2, draws.end(), 1);
  const Tensor kept = kernels::bernoulli(draws, 1 - p, generator);
  return keep(op, x, kept, p);
}

}  // namespace

Tensor dropout(const Tensor& x, double p, bool training, Generator& generator) {
  static constexpr OpDescriptor op = {"dropout", Batch::Elementwise};
  return drop(op, x, {}, p, training, generator);
}

Tensor dropout3d(const Tensor& x, double p, bool training, Generator& generator) {
  static constexpr OpDescriptor op = {"dropout3d", Batch::Elementwise};
  return drop(op, x, 5, p, training, generator);
}

Tensor dropout2d(const Tensor& x, double p, bool training, Generator& generator) {
  static constexpr OpDescriptor op = {"dropout2d", Batch::Elementwise};
  return drop(op, x, 4, p, training, generator);
}

}  // namespace voxgrad
