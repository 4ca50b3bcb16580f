// How the lessons write small tensors, and print their results.
#pragma once
#include <algorithm>
#include <cmath>
#include <iostream>
#include <string>
#include <vector>
#include <voxgrad/tensor.hpp>

namespace vg = voxgrad;

using Numbers = std::vector<double>;

/// A tensor's elements in logical order; none if it is undefined.
inline Numbers numbers(const vg::Tensor& tensor) { return tensor.defined() ? tensor.to_vector<double>() : Numbers(); }
inline Numbers numbers(const vg::Shape& shape) { return {shape.begin(), shape.end()}; }

/// A row of numbers as a volume with one channel: (1, 1, 1, 1, W).
inline vg::Tensor row(const Numbers& values) { return vg::tensor(values, {1, 1, 1, 1, -1}).to(vg::DType::Float32); }

inline void heading(const std::string& title) { std::cout << "\n== " << title << '\n'; }

/// Prints a tensor, without the axes of size 1 that stand in front.
inline void show(const std::string& name, const vg::Tensor& tensor) {
  vg::Tensor shown = tensor.detach();
  while (shown.dim() > 1 && shown.size(0) == 1) shown = shown.squeeze(0);
  std::cout << name << (shown.dim() > 1 ? ":\n" : ": ") << shown << '\n';
}
inline void show(const std::string& name, const vg::Shape& shape) {
  std::cout << name << ": " << vg::to_string(shape) << '\n';
}

/// Writes a figure into the current folder.
inline void save(const auto& figure, const std::string& name) {
  figure.save(name);
  std::cout << "wrote " << name << '\n';
}

/// 0, 1, ..., count - 1: the horizontal positions of a curve whose first value comes before any step.
inline Numbers from_zero(std::size_t count) { return numbers(vg::arange(static_cast<std::int64_t>(count))); }
