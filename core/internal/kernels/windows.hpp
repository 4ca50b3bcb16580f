// Pooling, resizing and padding are one job: each output voxel reads a window of input voxels, and the window is the
// product of one list of taps along each axis. An op says what the taps are; these kernels do the rest.
// `order` is the `volume_order` of the op's input, and the results lie in it. y goes into `into` if that is defined.
#pragma once
#include <array>
#include <cstdint>
#include <vector>
#include <voxgrad/tensor.hpp>

namespace voxgrad::kernels {

struct Tap {
  std::int64_t input = 0;
  double weight = 1;
};

/// A sparse matrix from the positions along one input axis to those along the output's.
struct AxisWindows {
  std::int64_t input_size = 0;
  std::vector<std::vector<Tap>> taps = {};  ///< for each output position
};

/// For D, H and W.
using Windows = std::array<AxisWindows, 3>;

/// The windows that lead back: for each input position, the outputs that read it.
Windows transposed(const Windows& windows);

/// Each output is the sum over its window of x (N, C, D, H, W) times the three taps' weights.
/// The gradient is the same sum over the transposed windows.
Tensor blend_windows(const Tensor& x, const Windows& windows, const Shape& order, const Tensor& into = {});

struct WindowMaxima {
  Tensor y = {};
  Tensor winners = {};  ///< where each maximum came from: the bytes of a voxel's number in x, as wide as an element
};

/// The first largest of each window, or NaN if it holds one. Weights play no part.
WindowMaxima window_maxima(const Tensor& x, const Windows& windows, const Shape& order, bool wants_winners,
                           const Tensor& into = {});
Tensor window_maxima_grad(const Tensor& dy, const Tensor& winners, const Windows& windows, const Shape& order);

/// The elements of x, which is shaped like the input of `window_maxima`, at the places of the winners.
Tensor pick_winners(const Tensor& x, const Tensor& winners, const Windows& windows, const Shape& order);

}  // namespace voxgrad::kernels
