// Convolutions to test, and random operands for them.
#pragma once
#include <algorithm>
#include <array>
#include <cmath>
#include <voxgrad/kernels.hpp>
#include <voxgrad/random.hpp>

#include "support/expect.hpp"
#include "support/machine.hpp"

namespace kernels = vg::kernels;
using kernels::Algorithm;
using kernels::Pass;
constexpr std::array all_passes = {Pass::Output, Pass::InputGrad, Pass::WeightGrad};

struct Layer {
  std::int64_t inputs = 1;
  std::int64_t outputs = 1;
  vg::Int3 size = 1;
  vg::Int3 kernel = 3;
  vg::ConvOptions options = {.padding = 1};
  bool transposed = false;
  std::int64_t batch = 1;

  vg::ConvGeometry geometry() const {
    const vg::Shape x = {batch, inputs, size.d, size.h, size.w};
    if (!transposed) {
      return vg::ConvGeometry::conv3d(x, {outputs, inputs / options.groups, kernel.d, kernel.h, kernel.w}, options);
    }
    return vg::ConvGeometry::conv_transpose3d(x, {inputs, outputs / options.groups, kernel.d, kernel.h, kernel.w},
                                              options);
  }
};

inline std::string describe(const vg::ConvGeometry& g) {
  return vg::to_string(g.input_shape()) + (g.is_transposed() ? " transposed with " : " with ") +
         vg::to_string(g.weight_shape()) + ", stride " + vg::to_string(g.stride()) + ", dilation " +
         vg::to_string(g.dilation()) + ", padding " + vg::to_string(g.padding().front());
}

inline kernels::Strides strides_of(const vg::Tensor& t) {
  kernels::Strides strides = {};
  std::copy(t.strides().begin(), t.strides().end(), strides.begin());
  return strides;
}

/// Random operands for all three passes.
struct Operands {
  explicit Operands(const vg::ConvGeometry& of)
      : geometry(of),
        x(vg::randn(of.input_shape()).channels_last()),
        weight(vg::randn(of.weight_shape())),
        bias(vg::randn({of.out_channels()})),
        dy(vg::randn(of.output_shape()).channels_last()) {}

  /// A result that shows any element left unwritten.
  vg::Tensor blank(Pass pass) const {
    return vg::full_like(pass == Pass::Output ? dy : pass == Pass::InputGrad ? x : weight, NAN);
  }

  template <class T>
  vg::Tensor run(Pass pass, vg::Tensor result, const kernels::Options& options) const {
    const std::array held = {x.to(result.dtype()), weight.to(result.dtype()), bias.to(result.dtype()),
                             dy.to(result.dtype())};
    const auto in = [&](int i) { return kernels::ConstBuffer(held[i].strided_data<T>(), strides_of(held[i])); };
    const kernels::Buffer out(result.strided_data<T>(), strides_of(result));
    if (pass == Pass::Output) kernels::conv_output(geometry, in(0), in(1), in(2), out, options);
    if (pass == Pass::InputGrad) kernels::conv_input_grad(geometry, in(3), in(1), out, options);
    if (pass == Pass::WeightGrad) kernels::conv_weight_grad(geometry, in(3), in(0), out, options);
    return result;
  }

  vg::Tensor in_float(Pass pass, const kernels::Options& options) const {
    return run<float>(pass, blank(pass), options);
  }
  vg::Tensor in_double(Pass pass, Algorithm algorithm) const {
    return run<double>(pass, blank(pass).to(vg::DType::Float64), {.algorithm = algorithm});
  }

  vg::ConvGeometry geometry;
  vg::Tensor x, weight, bias, dy;
};

/// The test program with 16 emulated lanes has only those.
inline void for_each_conv_target(const std::function<void()>& work) {
#ifdef VOXGRAD_EMULATED_LANES
  work();
#else
  for_each_simd_target(work);
#endif
}
