// Step 7: a loss, a very small U-Net and a training step. Together they learn to find a ball in noise.
#pragma once
#include <cmath>

#include "6_sgd.hpp"

/// The cross-entropy of softmax(logits), averaged over the voxels, as a variable of shape (1).
/// The logits have the shape (classes, D, H, W). The labels have the shape (D, H, W), and hold each voxel's class.
inline Variable cross_entropy(Tape& tape, const Variable& logits, const Tensor& labels) { todo("cross_entropy"); }

/// A layer's parameters. They start as zeros here, and the check fills the weights with random numbers.
struct Layer {
  Variable weight;
  Variable bias;

  Layer(const Shape& weight_shape, int outputs) : weight(Tensor(weight_shape)), bias(Tensor({outputs})) {}
};

struct Network {
  Layer first{{4, 1, 3, 3, 3}, 4};  ///< a convolution with padding 1
  Layer down{{4, 4, 3, 3, 3}, 4};   ///< a convolution with stride 2 and padding 1
  Layer up{{4, 4, 2, 2, 2}, 4};     ///< a transposed convolution with stride 2
  Layer head{{2, 4, 1, 1, 1}, 2};   ///< a convolution that gives the logits of background and ball

  std::vector<Variable> parameters() const {
    return {first.weight, first.bias, down.weight, down.bias, up.weight, up.bias, head.weight, head.bias};
  }

  /// From an image (1, D, H, W) to logits (2, D, H, W). Each layer adds its bias after its convolution.
  ///
  ///   fine = relu(first(image))
  ///   coarse = relu(down(fine))
  ///   merged = relu(up(coarse) + fine)
  ///   logits = head(merged)
  Variable forward(Tape& tape, const Variable& image) const { todo("Network::forward"); }
};

/// One step of training on one image. Returns the loss that the network had before the step.
inline double train_step(const Network& network, SGD& sgd, const Tensor& image, const Tensor& labels) {
  todo("train_step");
}
