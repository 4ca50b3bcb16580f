// How the walkthroughs write small tensors, print them, and mark exercises.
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

/// For results whose last digits differ between processors.
inline void claim(const std::string& statement, bool holds) {
  std::cout << statement << (holds ? ": yes\n" : ": NO\n");
}

/// Writes a figure into the current folder.
inline void save(const auto& figure, const std::string& name) {
  figure.save(name);
  std::cout << "wrote " << name << '\n';
}

/// The exercises that have not been answered rightly. A solution returns this from `main`.
inline int unsolved = 0;

/// Says whether an answer is right to about three digits, without giving the right one away.
inline void check(int exercise, const Numbers& yours, const Numbers& truth) {
  const auto close = [](double a, double b) { return std::abs(a - b) <= 2e-3 * std::abs(b) + 1e-5; };
  const bool is_right = std::equal(yours.begin(), yours.end(), truth.begin(), truth.end(), close);
  unsolved += is_right ? 0 : 1;
  const char* verdict = is_right ? "right" : yours.empty() ? "not answered yet" : "not right yet";
  std::cout << "exercise " << exercise << ": " << verdict << '\n';
}
