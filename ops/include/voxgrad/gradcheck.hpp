#pragma once
#include <cstdint>
#include <functional>
#include <iosfwd>
#include <vector>
#include <voxgrad/tensor.hpp>

namespace voxgrad {

/// A derivative is right when |backward - numeric| <= atol + rtol * |numeric|.
struct GradcheckOptions {
  double eps = 1e-6;  ///< how far each element is moved, both ways
  double atol = 1e-5;
  double rtol = 1e-3;
};

/// What `gradcheck` found. It converts to true if every derivative is right, and prints as a sentence.
struct GradcheckResult {
  std::int64_t checked = 0;  ///< derivatives: one for each pair of an input element and an output element
  std::int64_t wrong = 0;

  // The derivative that is furthest off.
  std::int64_t input = -1;
  Shape index = {};  ///< of the element in that input
  Shape output_index = {};
  double backward = 0;  ///< what the backward hooks gave
  double numeric = 0;   ///< (f(x + eps) - f(x - eps)) / (2 eps)

  explicit operator bool() const { return wrong == 0; }
};

std::ostream& operator<<(std::ostream& out, const GradcheckResult& result);

/// Compares the gradients of `f` with finite differences, for the inputs that require a gradient, or for all float
/// inputs if none does. They must be float64, and small: `f` runs twice for each of their elements.
///
/// Parameters are moved in place, so `f` may reach them through their module. The inputs' values and gradients end as
/// they began, and each run of `f` draws the same random numbers.
[[nodiscard]] GradcheckResult gradcheck(const std::function<Tensor(const std::vector<Tensor>& inputs)>& f,
                                        const std::vector<Tensor>& inputs, const GradcheckOptions& options = {});

/// The same for second derivatives: it checks the gradients of `f`, taken with `create_graph`, as a function of the
/// inputs and of a random dy. In the result, dy is the input after the last, and the output is all gradients end to
/// end.
[[nodiscard]] GradcheckResult gradgradcheck(const std::function<Tensor(const std::vector<Tensor>& inputs)>& f,
                                            const std::vector<Tensor>& inputs, const GradcheckOptions& options = {});

}  // namespace voxgrad
