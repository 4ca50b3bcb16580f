// Step 7: a loss, a very small U-Net and a training step. Together they learn to find a ball in noise.
#pragma once
#include <cmath>

#include "6_sgd.hpp"

/// The cross-entropy of softmax(logits), averaged over the voxels, as a variable of shape (1).
/// The logits have the shape (classes, D, H, W). The labels have the shape (D, H, W), and hold each voxel's class.
inline Variable cross_entropy(Tape& tape, const Variable& logits, const Tensor& labels) {
  const int classes = logits.value.shape[0];
  const int voxels = count(labels.shape);
  Variable loss(Tensor({1}));
  const Tensor slopes(logits.value.shape);  // the derivative of the loss with respect to each logit
  for_each_index(labels.shape, [&](const Index& v) {
    const auto logit = [&](int c) { return logits.value(c, v[0], v[1], v[2]); };
    const int label = static_cast<int>(labels.at(v));
    // Taking the largest logit from all of them changes no probability, and keeps exp from overflowing.
    double largest = logit(0);
    for (int c = 1; c < classes; ++c) largest = std::max(largest, logit(c));
    double total = 0;
    for (int c = 0; c < classes; ++c) total += std::exp(logit(c) - largest);

    loss.value(0) += (std::log(total) - (logit(label) - largest)) / voxels;
    for (int c = 0; c < classes; ++c) {
      const double probability = std::exp(logit(c) - largest) / total;
      slopes(c, v[0], v[1], v[2]) = (probability - (c == label ? 1 : 0)) / voxels;
    }
  });
  tape.record(
      [=] { for_each_index(slopes.shape, [&](const Index& i) { logits.grad.at(i) += loss.grad(0) * slopes.at(i); }); });
  return loss;
}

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
  Variable forward(Tape& tape, const Variable& image) const {
    const auto apply = [&](const Layer& layer, const Variable& x, ConvSettings settings) {
      return add_bias(tape, conv(tape, x, layer.weight, settings), layer.bias);
    };
    const Variable fine = relu(tape, apply(first, image, {.padding = 1}));
    const Variable coarse = relu(tape, apply(down, fine, {.stride = 2, .padding = 1}));
    const Variable grown = add_bias(tape, conv_transpose(tape, coarse, up.weight, {.stride = 2}), up.bias);
    const Variable merged = relu(tape, add(tape, grown, fine));
    return apply(head, merged, {});
  }
};

/// One step of training on one image. Returns the loss that the network had before the step.
inline double train_step(const Network& network, SGD& sgd, const Tensor& image, const Tensor& labels) {
  Tape tape;
  const Variable loss = cross_entropy(tape, network.forward(tape, Variable(image)), labels);
  sgd.zero_grad();
  tape.backward(loss);
  sgd.step();
  return loss.value(0);
}
