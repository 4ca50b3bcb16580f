// Step 2: a tape, which remembers each operation so that backpropagation can visit them in reverse.
#pragma once
#include <algorithm>
#include <functional>

#include "1_tensor.hpp"

/// A tensor together with the gradient of the loss with respect to it. Copies of a Variable share both.
struct Variable {
  Tensor value;
  Tensor grad;  ///< starts as zeros

  explicit Variable(const Tensor& tensor) : value(tensor), grad(tensor.shape) {}
};

/// Adds each element of `part` to the same element of `total`.
inline void accumulate(const Tensor& total, const Tensor& part) {
  if (total.shape != part.shape) throw std::invalid_argument("accumulate was given tensors of different shapes.");
  for_each_index(total.shape, [&](const Index& i) { total.at(i) += part.at(i); });
}

struct Tape {
  /// One backward function for each operation, in the order in which the operations ran.
  std::vector<std::function<void()>> entries;

  void record(std::function<void()> backward_function) { entries.push_back(std::move(backward_function)); }

  /// Backpropagation. `loss` has the shape (1), so its gradient is `loss.grad(0)`. It leaves the tape empty.
  void backward(const Variable& loss) {
    loss.grad(0) = 1;
    while (!entries.empty()) {
      entries.back()();
      entries.pop_back();
    }
  }
};

/// y = a + b, element by element. This one is written for you, as a pattern for the others.
inline Variable add(Tape& tape, const Variable& a, const Variable& b) {
  Variable y(Tensor(a.value.shape));
  for_each_index(y.value.shape, [&](const Index& i) { y.value.at(i) = a.value.at(i) + b.value.at(i); });
  // The backward function runs after `add` has returned, so it must capture copies of the handles: [=], never [&].
  tape.record([=] {
    for_each_index(y.value.shape, [&](const Index& i) {
      a.grad.at(i) += y.grad.at(i);
      b.grad.at(i) += y.grad.at(i);
    });
  });
  return y;
}

/// y = a * b, element by element.
inline Variable mul(Tape& tape, const Variable& a, const Variable& b) {
  Variable y(Tensor(a.value.shape));
  for_each_index(y.value.shape, [&](const Index& i) { y.value.at(i) = a.value.at(i) * b.value.at(i); });
  tape.record([=] {
    for_each_index(y.value.shape, [&](const Index& i) {
      a.grad.at(i) += y.grad.at(i) * b.value.at(i);
      b.grad.at(i) += y.grad.at(i) * a.value.at(i);
    });
  });
  return y;
}

/// y = max(x, 0), element by element.
inline Variable relu(Tape& tape, const Variable& x) {
  Variable y(Tensor(x.value.shape));
  for_each_index(y.value.shape, [&](const Index& i) { y.value.at(i) = std::max(x.value.at(i), 0.0); });
  tape.record([=] {
    for_each_index(y.value.shape, [&](const Index& i) {
      if (x.value.at(i) > 0) x.grad.at(i) += y.grad.at(i);
    });
  });
  return y;
}

/// The sum of all the elements of x, as a variable of shape (1).
inline Variable sum(Tape& tape, const Variable& x) {
  Variable y(Tensor({1}));
  for_each_index(x.value.shape, [&](const Index& i) { y.value(0) += x.value.at(i); });
  tape.record([=] { for_each_index(x.value.shape, [&](const Index& i) { x.grad.at(i) += y.grad(0); }); });
  return y;
}
