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
  void backward(const Variable& loss) { todo("Tape::backward"); }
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
inline Variable mul(Tape& tape, const Variable& a, const Variable& b) { todo("mul"); }

/// y = max(x, 0), element by element.
inline Variable relu(Tape& tape, const Variable& x) { todo("relu"); }

/// The sum of all the elements of x, as a variable of shape (1).
inline Variable sum(Tape& tape, const Variable& x) { todo("sum"); }
