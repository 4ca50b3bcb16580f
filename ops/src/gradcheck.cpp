#include <algorithm>
#include <cmath>
#include <limits>
#include <ostream>
#include <voxgrad/gradcheck.hpp>
#include <voxgrad/random.hpp>
#include <voxgrad/tape.hpp>

#include "checks.hpp"

namespace voxgrad {
namespace {

using Function = std::function<Tensor(const std::vector<Tensor>&)>;

constexpr std::int64_t max_derivatives = std::int64_t{1} << 26;  // half a gigabyte of them

Shape index_of(std::int64_t element, const Shape& shape) {
  Shape index(shape.size());
  for (std::int64_t axis = std::ssize(shape) - 1; axis >= 0; element /= shape[axis--])
    index[axis] = element % shape[axis];
  return index;
}

// A view of one element.
Tensor element_of(const Tensor& tensor, std::int64_t element) {
  Tensor view = tensor.detach();
  for (const std::int64_t position : index_of(element, tensor.shape())) view = view.select(0, position);
  return view;
}

// Calls f on the same inputs again and again, and at the end puts back whatever that has changed.
class Trial {
 public:
  Trial(const Function& f, const std::vector<Tensor>& given) : f_(f), inputs_(given) {
    const bool has_marked =
        std::any_of(given.begin(), given.end(), [](const Tensor& x) { return x.defined() && x.requires_grad(); });
    for (std::size_t i = 0; i < given.size(); ++i) {
      const Tensor& x = given[i];
      if (!x.defined() || !(has_marked ? x.requires_grad() : is_floating_point(x.dtype()))) continue;
      if (x.dtype() != DType::Float64) {
        fail(
            "gradcheck: input {} is {}, whose rounding would drown the differences; convert it, and any module, with "
            ".to(DType::Float64)",
            i, to_string(x.dtype()));
      }
      if (!x.is_leaf() || !x.requires_grad()) inputs_[i] = x.detach().clone().set_requires_grad();
      checked_.push_back({static_cast<std::int64_t>(i), inputs_[i], inputs_[i].detach().clone(), inputs_[i].grad()});
    }
    if (checked_.empty())
      fail("gradcheck: expected a float64 tensor among the {} inputs, but there is none", given.size());
  }

  ~Trial() {
    default_generator() = generator_;
    for (Checked& each : checked_) {
      each.tensor.copy_(each.values).zero_grad();
      if (each.grad.defined()) each.tensor.set_grad(each.grad);
    }
  }

  Tensor run() const {
    default_generator() = generator_;
    Tensor y = f_(inputs_);
    check_floating("gradcheck", "the function's result", y);
    return y;
  }

  struct Checked {
    std::int64_t position;
    Tensor tensor;
    Tensor values;
    Tensor grad;
  };
  const std::vector<Checked>& checked() const { return checked_; }

 private:
  const Function& f_;
  std::vector<Tensor> inputs_;
  std::vector<Checked> checked_;
  Generator generator_ = default_generator();
};

// d y[output] / d x by the tape, for the elements of all checked inputs, one input after another.
std::vector<double> by_backward(const Trial& trial, std::int64_t output) {
  for (const Trial::Checked& input : trial.checked()) input.tensor.zero_grad();
  Tape tape;
  const Tensor y = trial.run();
  const Tensor dy = zeros(y.shape(), y.dtype());
  element_of(dy, output).fill_(1);
  if (y.requires_grad()) tape.backward(y.reshape(y.shape()), dy);  // a recorded result, even if y is an input

  std::vector<double> row;
  for (const Trial::Checked& input : trial.checked()) {
    const Tensor dx = input.tensor.grad();
    const std::vector<double> part = (dx.defined() ? dx : zeros_like(input.values)).to_vector<double>();
    row.insert(row.end(), part.begin(), part.end());
  }
  return row;
}

// d y / d x[element] by central differences.
std::vector<double> by_differences(const Trial& trial, const Tensor& x, std::int64_t element, double eps) {
  Tensor cell = element_of(x, element);
  const double value = cell.item();
  cell.fill_(value + eps);
  std::vector<double> column = trial.run().to_vector<double>();
  cell.fill_(value - eps);
  const std::vector<double> below = trial.run().to_vector<double>();
  cell.fill_(value);
  if (column.size() != below.size()) fail("gradcheck: the size of the function's result depends on the inputs' values");
  for (std::size_t i = 0; i < column.size(); ++i) column[i] = (column[i] - below[i]) / (2 * eps);
  return column;
}

}  // namespace

GradcheckResult gradcheck(const Function& f, const std::vector<Tensor>& inputs, const GradcheckOptions& options) {
  if (!(options.eps > 0) || !(options.atol >= 0) || !(options.rtol >= 0)) {
    fail("gradcheck: eps must be above 0, and atol and rtol not below, but they are {}, {} and {}", options.eps,
         options.atol, options.rtol);
  }
  const NoGrad off_the_callers_tape;
  const Trial trial(f, inputs);
  const Tensor y = trial.run();

  GradcheckResult result;
  for (const Trial::Checked& input : trial.checked()) result.checked += input.tensor.numel() * y.numel();
  if (result.checked > max_derivatives) {
    fail("gradcheck: it checks up to {} derivatives, but these tensors have {}; use smaller ones, or sum the result",
         max_derivatives, result.checked);
  }
  std::vector<std::vector<double>> jacobian(y.numel());
  for (std::int64_t output = 0; output < y.numel(); ++output) jacobian[output] = by_backward(trial, output);

  double worst = 0;
  std::int64_t column = 0;
  for (const Trial::Checked& input : trial.checked()) {
    for (std::int64_t element = 0; element < input.tensor.numel(); ++element, ++column) {
      const std::vector<double> numeric = by_differences(trial, input.tensor, element, options.eps);
      for (std::int64_t output = 0; output < y.numel(); ++output) {
        double error = std::abs(jacobian[output][column] - numeric.at(output));
        if (std::isfinite(error) && error <= options.atol + options.rtol * std::abs(numeric[output])) continue;
        ++result.wrong;
        if (std::isnan(error)) error = std::numeric_limits<double>::infinity();
        if (error <= worst) continue;
        worst = error;
        result.input = input.position;
        result.index = index_of(element, input.tensor.shape());
        result.output_index = index_of(output, y.shape());
        result.backward = jacobian[output][column];
        result.numeric = numeric[output];
      }
    }
  }
  return result;
}

std::ostream& operator<<(std::ostream& out, const GradcheckResult& result) {
  if (result) return out << fmt::format("gradcheck: all {} derivatives are right", result.checked);
  const auto element = [](const Shape& index) { return index.empty() ? "" : " at " + to_string(index); };
  return out << fmt::format(
             "gradcheck: wrong in {} of {} derivatives. The worst is of the output{} by input {}{}: backward gives "
             "{:.6g} and finite differences give {:.6g}, so it is off by {:.3g}",
             result.wrong, result.checked, element(result.output_index), result.input, element(result.index),
             result.backward, result.numeric, std::abs(result.backward - result.numeric));
}

}  // namespace voxgrad
