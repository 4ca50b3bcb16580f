#include <algorithm>
#include <cmath>
#include <voxgrad/optimizer.hpp>

#include "checks.hpp"
#include "kernels/optimizer.hpp"
#include "op_timing.hpp"

namespace voxgrad {

double clip_grad_norm(const std::vector<Tensor>& parameters, double max_norm) {
  if (std::isnan(max_norm) || max_norm < 0) fail("clip_grad_norm: max_norm must be 0 or more, but is {}", max_norm);
  const double start = profile::now();

  std::vector<Tensor> gradients;
  for (auto parameter = parameters.begin(); parameter != parameters.end(); ++parameter) {
    check_defined("clip_grad_norm", "a parameter", *parameter);
    const auto is_this_one = [&](const Tensor& other) { return other.is_same(*parameter); };
    if (std::any_of(parameters.begin(), parameter, is_this_one)) continue;
    if (parameter->grad().defined()) gradients.push_back(parameter->grad());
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
