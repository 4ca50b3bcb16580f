#pragma once
#include <cmath>
#include <stdexcept>
#include <string>
#include <vector>
#include <voxgrad/tensor.hpp>

namespace vg = voxgrad;

inline void check(bool holds, const std::string& what) {
  if (!holds) throw std::runtime_error("changed: " + what);
}

inline void check(const vg::Tensor& got, const std::vector<double>& wanted, const std::string& what) {
  const std::vector<double> values = got.to_vector<double>();
  check(values.size() == wanted.size(), what);
  for (std::size_t i = 0; i < values.size(); ++i) check(std::abs(values[i] - wanted[i]) < 1e-4, what);
}
