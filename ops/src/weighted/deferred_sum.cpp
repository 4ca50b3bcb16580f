#include "deferred_sum.hpp"

#include <voxgrad/activation.hpp>
#include <voxgrad/arithmetic.hpp>

#include "kernels/deferred.hpp"
#include "observer.hpp"
#include "weighted/deferred_conv.hpp"

namespace voxgrad {

Tensor sum_of_norms(const Tensor& a, const Tensor& b, Activation activation) {
  static constexpr OpDescriptor op = {"sum_of_norms", Batch::Elementwise};
  const double slope = activation.negative_slope();
  const bool has_stand_in = kernels::deferred_in(a) != nullptr || kernels::deferred_in(b) != nullptr;
  if (has_stand_in && !is_grad_enabled() && a.shape() == b.shape() && a.dtype() == b.dtype()) {
    const OpScope scope(op);
    const Tensor y = kernels::computed_sum(a, b, slope);
    return record(op, {a, b}, y, {}, nullptr);  // no tape is recording, but a profiler may be
  }
  const auto real = [](const Tensor& x) { return kernels::deferred_in(x) ? in_place_of(x, kernels::input_of(x)) : x; };
  const Tensor sum = real(a) + real(b);
  return activation == Activation::none() ? sum : slope == 0 ? relu(sum) : leaky_relu(sum, slope);
}

}  // namespace voxgrad
