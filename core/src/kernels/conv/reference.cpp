// Convolution by its definition. It is the lesson, and what every faster kernel is tested against.
#include "kernels/conv/reference.hpp"

namespace voxgrad::kernels {
namespace {

/// Calls `meet(x, weight, y)` for every product in the convolution: an element of x, the element of the weight
/// that multiplies it, and the element of y that the product goes into.
template <class T, class Meet>
void for_each_product(const Problem<T>& problem, const Meet& meet) {
  const PlainConv& conv = problem.conv;
  for (std::int64_t n = 0; n < conv.batch; ++n) {
    for (std::int64_t o = 0; o < conv.y_channels; ++o) {
      for (std::int64_t member = 0; member < conv.x_channels / conv.groups; ++member) {
        const std::int64_t i = conv.first_in_group(o) + member;
        if (!conv.is_connected(i, o)) continue;
        for_each_in(conv.y_size, [&](Int3 to) {
          for_each_in(conv.kernel, [&](Int3 tap) {
            const Int3 from = {to.d * conv.stride.d + tap.d * conv.dilation.d - conv.pad.d,
                               to.h * conv.stride.h + tap.h * conv.dilation.h - conv.pad.h,
                               to.w * conv.stride.w + tap.w * conv.dilation.w - conv.pad.w};
            if (is_inside(from, conv.x_size))
              meet(problem.x(n, i, from), problem.weight(o, member, tap), problem.y(n, o, to));
          });
        });
      }
    }
  }
}

/// Sets the result to what it would be if nothing were summed: zero or its old value, plus the bias.
template <class T>
void start_result(const Problem<T>& problem) {
  const View<T>& result = problem.result();
  for (std::int64_t n = 0; n < result.samples; ++n) {
    for (std::int64_t c = 0; c < result.channels; ++c) {
      const T bias = problem.bias != nullptr ? problem.bias[c * problem.bias_step] : 0;
      for_each_in(result.size, [&](Int3 at) { problem.finish(result(n, c, at), bias); });
    }
  }
}

}  // namespace

// y is a sum of products x * w. Each product sends dy * w back to its x, and dy * x back to its w.
template <class T>
void reference(const Problem<T>& problem) {
  const T scale = problem.scale;
  start_result(problem);
  switch (problem.pass) {
    case Pass::Output: return for_each_product(problem, [=](T x, T w, T& y) { y += scale * x * w; });
    case Pass::InputGrad: return for_each_product(problem, [=](T& dx, T w, T dy) { dx += scale * dy * w; });
    case Pass::WeightGrad: return for_each_product(problem, [=](T x, T& dw, T dy) { dw += scale * dy * x; });
  }
}

template void reference(const Problem<float>&);
template void reference(const Problem<double>&);

}  // namespace voxgrad::kernels
