#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <ostream>
#include <voxgrad/gradcheck.hpp>
#include <voxgrad/random.hpp>
#include <voxgrad/rearrange.hpp>
#include <voxgrad/tape.hpp>

#include "checks.hpp"
#include "restoring.hpp"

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

// The function that is checked. `tape` is the one that is recording, or null.
using Subject = std::function<Tensor(Tape* tape, const std::vector<Tensor>& inputs)>;

// Calls a function on the same inputs again and again, each time with the same random numbers.
struct Trial {
  Trial(const char* who, Subject f, const std::vector<Tensor>& given)
      : name(who), subject(std::move(f)), inputs(given) {
    const bool has_marked =
        std::any_of(given.begin(), given.end(), [](const Tensor& x) { return x.defined() && x.requires_grad(); });
    for (std::size_t i = 0; i < given.size(); ++i) {
      const Tensor& x = given[i];
      if (!x.defined() || !(has_marked ? x.requires_grad() : is_floating_point(x.dtype()))) continue;
      if (x.dtype() != DType::Float64) {
        fail(
            "{}: input {} is {}, whose rounding would drown the differences; convert it, and any module, with "
            ".to(DType::Float64)",
            name, i, to_string(x.dtype()));
      }
      if (!x.is_leaf() || !x.requires_grad()) inputs[i] = x.detach().clone().set_requires_grad();
      positions.push_back(static_cast<std::int64_t>(i));
      checked.push_back(inputs[i]);
    }
    if (checked.empty())
      fail("{}: expected a float64 tensor among the {} inputs, but there is none", name, given.size());
  }

  Tensor run(Tape* tape = nullptr) const {
    default_generator() = generator;
    Tensor y = subject(tape, inputs);
    check_floating(name, "the function's result", y);
    return y;
  }

  const char* name;
  Subject subject;
  std::vector<Tensor> inputs;
  std::vector<Tensor> checked;  // those of the inputs whose derivatives are checked
  Shape positions;              // and their places in the list
  Generator generator = default_generator();
};

// The gradients of sum(y dy) for all of `inputs`, end to end in one vector.
Tensor flat_gradients(Tape& tape, const Tensor& y, const std::vector<Tensor>& inputs, const Tensor& dy,
                      bool create_graph) {
  std::vector<Tensor> parts(inputs.size());
  if (y.requires_grad()) {  // the reshape makes it a recorded result, even if y is an input
    parts = tape.grad(y.reshape(y.shape()), inputs, {.dy = dy, .create_graph = create_graph, .allow_unused = true});
  }
  for (std::size_t i = 0; i < parts.size(); ++i) {
    parts[i] = flatten(parts[i].defined() ? parts[i] : zeros_like(inputs[i]));
  }
  return cat(parts);
}

// d y[output] / d x by the tape, for the elements of all checked inputs, one input after another.
std::vector<double> by_backward(const Trial& trial, std::int64_t output) {
  Tape tape;
  const Tensor y = trial.run(&tape);
  const Tensor dy = zeros(y.shape(), y.dtype());
  element_of(dy, output).fill_(1);
  return flat_gradients(tape, y, trial.checked, dy, /*create_graph=*/false).to_vector<double>();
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
  if (column.size() != below.size())
    fail("{}: the size of the function's result depends on the inputs' values", trial.name);
  for (std::size_t i = 0; i < column.size(); ++i) column[i] = (column[i] - below[i]) / (2 * eps);
  return column;
}

GradcheckResult compare(const Trial& trial, const GradcheckOptions& options) {
  if (!(options.eps > 0) || !(options.atol >= 0) || !(options.rtol >= 0)) {
    fail("{}: eps must be above 0, and atol and rtol not below, but they are {}, {} and {}", trial.name, options.eps,
         options.atol, options.rtol);
  }
  const Tensor y = trial.run();

  GradcheckResult result;
  for (const Tensor& input : trial.checked) result.checked += input.numel() * y.numel();
  if (result.checked > max_derivatives) {
    fail("{}: it checks up to {} derivatives, but these tensors have {}; use smaller ones, or sum the result",
         trial.name, max_derivatives, result.checked);
  }
  std::vector<std::vector<double>> jacobian(y.numel());
  for (std::int64_t output = 0; output < y.numel(); ++output) jacobian[output] = by_backward(trial, output);

  double worst = 0;
  std::int64_t column = 0;
  for (std::size_t i = 0; i < trial.checked.size(); ++i) {
    const Tensor& input = trial.checked[i];
    for (std::int64_t element = 0; element < input.numel(); ++element, ++column) {
      const std::vector<double> numeric = by_differences(trial, input, element, options.eps);
      for (std::int64_t output = 0; output < y.numel(); ++output) {
        double error = std::abs(jacobian[output][column] - numeric.at(output));
        if (std::isfinite(error) && error <= options.atol + options.rtol * std::abs(numeric[output])) continue;
        ++result.wrong;
        if (std::isnan(error)) error = std::numeric_limits<double>::infinity();
        if (error <= worst) continue;
        worst = error;
        result.input = trial.positions[i];
        result.index = index_of(element, input.shape());
        result.output_index = index_of(output, y.shape());
        result.backward = jacobian[output][column];
        result.numeric = numeric[output];
      }
    }
  }
  return result;
}

// `compare`, after which the inputs' values and the generator are as they were, also if the function throws.
GradcheckResult compare_and_restore(Trial trial, const GradcheckOptions& options) {
  std::vector<Tensor> originals = trial.checked;
  for (Tensor& original : originals) original = original.detach().clone();
  const auto restore = [&] {
    default_generator() = trial.generator;
    for (std::size_t i = 0; i < originals.size(); ++i) trial.checked[i].copy_(originals[i]);
  };
  GradcheckResult result;
  restoring([&] { result = compare(trial, options); }, restore);
  return result;
}

}  // namespace

GradcheckResult gradcheck(const Function& f, const std::vector<Tensor>& inputs, const GradcheckOptions& options) {
  const NoGrad off_the_callers_tape;
  const auto subject = [&f](Tape* /*tape*/, const std::vector<Tensor>& x) { return f(x); };
  return compare_and_restore({"gradcheck", subject, inputs}, options);
}

// The gradients of f are a function of f's inputs and of dy, and that function is checked like any other.
GradcheckResult gradgradcheck(const Function& f, const std::vector<Tensor>& inputs, const GradcheckOptions& options) {
  const NoGrad off_the_callers_tape;
  Trial trial(
      "gradgradcheck", [&f](Tape* /*tape*/, const std::vector<Tensor>& x) { return f(x); }, inputs);
  const Tensor y = trial.run();
  Generator own(1);
  const Tensor dy = randn(y.shape(), DType::Float64, own).set_requires_grad();
  trial.subject = [&f, first_inputs = trial.inputs, varied = trial.checked, dy](Tape* tape, const auto& /*same*/) {
    std::optional<Tape> local;
    Tape& recording = tape != nullptr ? *tape : local.emplace();
    const Tensor result = f(first_inputs);
    return flat_gradients(recording, result, varied, dy.to(result.dtype()), /*create_graph=*/tape != nullptr);
  };
  trial.checked.push_back(dy);
  trial.positions.push_back(std::ssize(inputs));
  return compare_and_restore(std::move(trial), options);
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
