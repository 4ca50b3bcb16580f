// Softmax by its definition, for the classes of one voxel. It is the lesson, and what the fast kernel in classes.cpp
// is tested against.
#pragma once
#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

namespace voxgrad::kernels {

/// p[c] = e^x[c] / the sum of all the powers. Taking the largest x from each changes no ratio, and no power overflows.
inline std::vector<double> reference_softmax(const std::vector<double>& x) {
  const double largest = *std::max_element(x.begin(), x.end());
  std::vector<double> p(x.size());
  for (std::size_t c = 0; c < x.size(); ++c) p[c] = std::exp(x[c] - largest);
  const double sum = std::accumulate(p.begin(), p.end(), 0.0);
  for (double& share : p) share /= sum;
  return p;
}

/// Raising x[c] raises p[c], and lowers every p in proportion to keep their sum at 1:  dx = p (dp - sum(p dp)).
inline std::vector<double> reference_softmax_grad(const std::vector<double>& p, const std::vector<double>& dp) {
  const double mean_dp = std::inner_product(p.begin(), p.end(), dp.begin(), 0.0);
  std::vector<double> dx(p.size());
  for (std::size_t c = 0; c < p.size(); ++c) dx[c] = p[c] * (dp[c] - mean_dp);
  return dx;
}

}  // namespace voxgrad::kernels
