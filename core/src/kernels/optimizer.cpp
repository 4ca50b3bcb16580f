// These loops are bound by memory, so each rule is written for one element and the compiler vectorises it.
#include "kernels/optimizer.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <utility>

#ifdef __SSE2__
#include <pmmintrin.h>
#endif

#include "kernels/copy.hpp"
#include "kernels/dispatch.hpp"
#include "kernels/half_tensors.hpp"
#include "layout.hpp"
#include "runs.hpp"

namespace voxgrad::kernels {
namespace {

// While its gradient is zero, a running average decays into the subnormal numbers and then stays there. x86 processors
// take many times longer over those, so while this object lives they count as zero.
#ifdef __SSE2__
class FlushSubnormals {
 public:
  FlushSubnormals() { _mm_setcsr(before_ | _MM_FLUSH_ZERO_ON | _MM_DENORMALS_ZERO_ON); }
  ~FlushSubnormals() { _mm_setcsr(before_); }

 private:
  unsigned before_ = _mm_getcsr();
};
#else
struct FlushSubnormals {};
#endif

// A mean square that was flushed to zero must not become a divisor of zero, so eps is at least its largest root.
template <class T>
T safe_eps(double eps) {
  return std::max(static_cast<T>(eps), std::sqrt(std::numeric_limits<T>::min()));
}

// Calls rule(g, w, state...) on each element of the gradient and of `changed`, which is the parameter and its state.
template <class T, class Rule, class... Tensors>
void update_each(const Rule& rule, const Tensor& gradient, const Tensors&... changed) {
  constexpr std::size_t count = sizeof...(changed);
  const Runs<count + 1> runs({changed..., gradient});
  const std::array<T*, count> data = {elements_to_write<T>(changed)...};
  const T* g = elements_of<T>(gradient);
  const auto steps = runs.steps();
  const bool dense = std::all_of(steps.begin(), steps.end(), [](std::int64_t step) { return step == 1; });

  [&]<std::size_t... K>(std::index_sequence<K...>) {
    runs.for_each([&](const auto& at, std::int64_t length) {
      [[maybe_unused]] const FlushSubnormals flush;
      const Rule local = rule;  // no store in the loop can reach this copy, so its constants stay in registers
      const auto update_apart = [&]() __attribute__((cold, noinline)) {  // rare, so not worth compiling for speed
        for (std::int64_t i = 0; i < length; ++i)
          rule(g[at[count] + i * steps[count]], data[K][at[K] + i * steps[K]]...);
      };
      if (!dense) return update_apart();
      for (std::int64_t i = 0; i < length; ++i) local(g[at[count] + i], data[K][at[K] + i]...);
    });
  }
  (std::make_index_sequence<count>());
}

template <class T>
void sgd(const Tensor& weights, const Tensor& gradient, const Tensor& velocity, const SgdStep& step) {
  const T lr = step.lr, decay = step.weight_decay, momentum = step.momentum, share = 1 - step.dampening;
  const auto plain = [=](T g, T& w) { w -= lr * (g + decay * w); };
  const auto with_momentum = [=, nesterov = step.nesterov](T g, T& w, T& v) {
    g += decay * w;
    v = momentum * v + share * g;
    w -= lr * (nesterov ? g + momentum * v : v);
  };
  if (velocity.defined()) return update_each<T>(with_momentum, gradient, weights, velocity);
  update_each<T>(plain, gradient, weights);
}

template <class T>
void adam(const Tensor& weights, const Tensor& gradient, const Tensor& mean, const Tensor& mean_square,
          const Tensor& max_square, const AdamStep& step) {
  const T decay = step.decoupled ? 0 : step.weight_decay;
  const T shrink = step.decoupled ? 1 - step.lr * step.weight_decay : 1;
  const T share1 = 1 - step.beta1, share2 = 1 - step.beta2, beta2 = step.beta2, eps = safe_eps<T>(step.eps);
  // The running means start at zero, so after t steps they are too small by 1 - beta^t.
  const T lr = step.lr / (1 - std::pow(step.beta1, step.count));
  const T correction = 1 / std::sqrt(1 - std::pow(step.beta2, step.count));

  const auto average = [=](T g, T w, T& m, T& v) {
    g += decay * w;
    m += share1 * (g - m);
    v = beta2 * v + share2 * g * g;
  };
  const auto descend = [=](T& w, T m, T v) { w = shrink * w - lr * m / (std::sqrt(v) * correction + eps); };
  const auto plain = [=](T g, T& w, T& m, T& v) {
    average(g, w, m, v);
    descend(w, m, v);
  };
  const auto amsgrad = [=](T g, T& w, T& m, T& v, T& largest) {
    average(g, w, m, v);
    largest = std::max(v, largest);
    descend(w, m, largest);
  };
  if (max_square.defined()) return update_each<T>(amsgrad, gradient, weights, mean, mean_square, max_square);
  update_each<T>(plain, gradient, weights, mean, mean_square);
}

template <class T>
void rmsprop(const Tensor& weights, const Tensor& gradient, const Tensor& mean_square, const Tensor& mean,
             const Tensor& velocity, const RmspropStep& step) {
  const T lr = step.lr, decay = step.weight_decay, alpha = step.alpha, share = 1 - step.alpha;
  const T momentum = step.momentum, eps = safe_eps<T>(step.eps);

  // Each gives the gradient divided by its running size.
  const auto uncentered = [=](T g, T& square) {
    square = alpha * square + share * g * g;
    return g / (std::sqrt(square) + eps);
  };
  const auto centered = [=](T g, T& square, T& m) {
    square = alpha * square + share * g * g;
    m += share * (g - m);
    // Under a steady gradient the variance tends to zero, and rounding may take it below.
    return g / (std::sqrt(std::max(square - m * m, T(0))) + eps);
  };
  const auto run = [&](auto scaled, const auto&... averages) {
    const auto plain = [=](T g, T& w, auto&... state) { w -= lr * scaled(g + decay * w, state...); };
    const auto with_momentum = [=](T g, T& w, T& v, auto&... state) {
      v = momentum * v + scaled(g + decay * w, state...);
      w -= lr * v;
    };
    if (velocity.defined()) return update_each<T>(with_momentum, gradient, weights, velocity, averages...);
    update_each<T>(plain, gradient, weights, averages...);
  };
  if (mean.defined()) return run(centered, mean_square, mean);
  run(uncentered, mean_square);
}

template <class T>
void adagrad(const Tensor& weights, const Tensor& gradient, const Tensor& sum, const AdagradStep& step) {
  const T lr = step.lr, decay = step.weight_decay, eps = safe_eps<T>(step.eps);
  const auto rule = [=](T g, T& w, T& s) {
    g += decay * w;
    s += g * g;
    w -= lr * g / (std::sqrt(s) + eps);
  };
  update_each<T>(rule, gradient, weights, sum);
}

// Several sums side by side, because the compiler may not reorder a single one.
template <class T>
double squares_in_run(const T* x, std::int64_t step, std::int64_t length) {
  constexpr std::int64_t lanes = 8;
  std::array<double, lanes> sums = {};
  const auto square = [&](std::int64_t i) { return static_cast<double>(x[i * step]) * x[i * step]; };
  std::int64_t i = 0;
  for (; i + lanes <= length; i += lanes) {
    for (std::int64_t lane = 0; lane < lanes; ++lane) sums[lane] += square(i + lane);
  }
  for (; i < length; ++i) sums[0] += square(i);
  return std::accumulate(sums.begin(), sums.end(), 0.0);
}

}  // namespace

void sgd_update(const Tensor& w, const Tensor& g, const Tensor& velocity, const SgdStep& step) {
  with_float_type(w.dtype(), [&]<class T>() { sgd<T>(w, g, velocity, step); });
}

void adam_update(const Tensor& w, const Tensor& g, const Tensor& mean, const Tensor& mean_square,
                 const Tensor& max_square, const AdamStep& step) {
  with_float_type(w.dtype(), [&]<class T>() { adam<T>(w, g, mean, mean_square, max_square, step); });
}

void rmsprop_update(const Tensor& w, const Tensor& g, const Tensor& mean_square, const Tensor& mean,
                    const Tensor& velocity, const RmspropStep& step) {
  with_float_type(w.dtype(), [&]<class T>() { rmsprop<T>(w, g, mean_square, mean, velocity, step); });
}

void adagrad_update(const Tensor& w, const Tensor& g, const Tensor& sum, const AdagradStep& step) {
  with_float_type(w.dtype(), [&]<class T>() { adagrad<T>(w, g, sum, step); });
}

double sum_of_squares(const Tensor& x) {
  if (is_half(x.dtype())) return sum_of_squares(widened(x));
  const Runs<1> runs({x});
  std::vector<double> parts(runs.tasks());
  with_float_type(x.dtype(), [&]<class T>() {
    const T* data = elements_of<T>(x);
    parallel_for(runs.tasks(), [&](std::int64_t task) {
      runs.for_each_in(task, [&](const auto& at, std::int64_t length) {
        parts[task] += squares_in_run(data + at[0], runs.steps()[0], length);
      });
    });
  });
  return std::accumulate(parts.begin(), parts.end(), 0.0);
}

void scale_in_place(const Tensor& x, double factor) {
  if (is_half(x.dtype())) {
    const Tensor wide = widened(x);
    scale_in_place(wide, factor);
    return copy(x, wide);
  }
  with_float_type(x.dtype(), [&]<class T>() {
    update_each<T>([factor = static_cast<T>(factor)](T /*unused*/, T& value) { value *= factor; }, x, x);
  });
}

}  // namespace voxgrad::kernels
