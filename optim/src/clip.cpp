#include <cmath>
#include <unordered_set>
#include <voxgrad/optimizer.hpp>

#include "checks.hpp"
#include "kernels/optimizer.hpp"
#include "profile.hpp"
#include "state.hpp"

namespace voxgrad {

double clip_grad_norm(const std::vector<Tensor>& parameters, double max_norm) {
  if (std::isnan(max_norm) || max_norm < 0) fail("clip_grad_norm: max_norm must be 0 or more, but is {}", max_norm);
  const double start = profile::now();

  std::vector<Tensor> gradients;
  std::unordered_set<std::uint64_t> seen;
  for (const Tensor& parameter : parameters) {
    check_defined("clip_grad_norm", "a parameter", parameter);
    if (seen.insert(identity_of(parameter)).second && parameter.grad().defined()) gradients.push_back(parameter.grad());
  }

  double squares = 0;
  for (const Tensor& gradient : gradients) squares += kernels::sum_of_squares(gradient);
  const double norm = std::sqrt(squares);
  const double factor = max_norm / (norm + 1e-6);
  if (factor < 1) {
    for (const Tensor& gradient : gradients) kernels::scale_in_place(gradient, factor);
  }
  if (profile::is_on()) profile::count("clip_grad_norm", "", /*backward=*/false, start, profile::bytes_of(gradients));
  return norm;
}

}  // namespace voxgrad
