// The surface of lesson 8, and a walk down it.
#pragma once
#include <voxgrad/arithmetic.hpp>
#include <voxgrad/optimizer.hpp>
#include <voxgrad/tape.hpp>

#include "lesson.hpp"

/// Twelve times as curved across (b) as along (a). Its lowest point is (0, 0).
inline vg::Tensor valley(const vg::Tensor& a, const vg::Tensor& b) { return (a * a + 12 * b * b) / 2; }

/// Where a walk stood before each step, and how high.
struct Path {
  Numbers a;
  Numbers b;
  Numbers loss;
};

inline Path descend(const vg::SGDOptions& options, int steps) {
  const vg::Tensor a = vg::full({}, 10, vg::DType::Float64).set_requires_grad();
  const vg::Tensor b = vg::full({}, 2, vg::DType::Float64).set_requires_grad();
  vg::SGD sgd({a, b}, options);
  Path path;
  for (int step = 0; step < steps; ++step) {
    vg::Tape tape;
    const vg::Tensor loss = valley(a, b);
    path.a.push_back(a.item());
    path.b.push_back(b.item());
    path.loss.push_back(loss.item());
    sgd.zero_grad();
    tape.backward(loss);
    sgd.step();
  }
  return path;
}
