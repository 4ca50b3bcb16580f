// Passes over x (N, C, ...) in which each channel of each sample has numbers of its own.
#pragma once
#include <cstdint>
#include <vector>
#include <voxgrad/tensor.hpp>

namespace voxgrad::kernels {

/// A number for each channel of each sample, at [n * C + c]. If it has only C numbers, all samples share them.
using PerChannel = std::vector<double>;

/// What `simd::NormBlock` calls by the same names. A pass reads only those that its formula has.
struct ChannelTerms {
  double slope = 1;
  bool x_is_output = false;
  PerChannel centre = {};
  PerChannel scale = {};
  PerChannel shift = {};
  PerChannel g_factor = {};
  PerChannel u_factor = {};
  PerChannel constant = {};
};

struct ChannelMoments {
  PerChannel mean = {};
  PerChannel variance = {};
};

struct ChannelGradSums {
  PerChannel g = {};
  PerChannel g_times_u = {};
};

/// `numbers` is the size of the results: N * C, or C.
ChannelMoments channel_moments(const Tensor& x, std::int64_t numbers);
/// `y` is dense in `volume_order(x)`.
void channel_output(const Tensor& x, const ChannelTerms& terms, const Tensor& y);
/// The same in float32, with the z of another tensor added before the activation. Both terms have as many numbers.
/// `y` may be `x`.
void channel_output_of_sum(const Tensor& x, const ChannelTerms& terms, const Tensor& other,
                           const ChannelTerms& other_terms, const Tensor& y);
ChannelGradSums channel_grad_sums(const Tensor& x, const Tensor& dy, const ChannelTerms& terms);
/// So is `dx`, which may be `dy`.
void channel_input_grad(const Tensor& x, const Tensor& dy, const ChannelTerms& terms, const Tensor& dx);

}  // namespace voxgrad::kernels
