#include "7_segmentation.hpp"

#include "gradient_check.hpp"

namespace {

constexpr int size = 10;

/// A ball of brightness 1 at a random place, under noise that is just as strong.
struct Example {
  Tensor image = random_tensor({1, size, size, size});
  Tensor labels = Tensor({size, size, size});
  int middle_slice = 0;

  Example() {
    const Numbers centre = {4.5 + 2 * random_number(), 4.5 + 2 * random_number(), 4.5 + 2 * random_number()};
    middle_slice = static_cast<int>(std::lround(centre[0]));
    for_each_index(labels.shape, [&](const Index& v) {
      labels.at(v) = std::hypot(v[0] - centre[0], v[1] - centre[1], v[2] - centre[2]) < 3.3 ? 1 : 0;
      image(0, v[0], v[1], v[2]) += labels.at(v);
    });
  }
};

Network random_network() {
  Network network;
  for (const Layer& layer : {network.first, network.down, network.up, network.head}) {
    const Shape& shape = layer.weight.value.shape;
    const double bound = std::sqrt(3.0 * shape[0] / count(shape));  // smaller where an output adds more products
    for (double& value : *layer.weight.value.storage) value = bound * random_number();
  }
  return network;
}

/// 1 at each voxel where the ball's logit is the larger.
Tensor predict(const Network& network, const Tensor& image) {
  Tape unused;
  const Tensor logits = network.forward(unused, Variable(image)).value;
  Tensor mask({size, size, size});
  for_each_index(mask.shape, [&](const Index& v) {
    mask.at(v) = logits(1, v[0], v[1], v[2]) > logits(0, v[0], v[1], v[2]) ? 1 : 0;
  });
  return mask;
}

/// The Dice score on five new examples.
double dice(const Network& network) {
  double shared = 0;
  double total = 0;
  for (const Example& example : std::vector<Example>(5)) {
    const Tensor mask = predict(network, example.image);
    for_each_index(mask.shape, [&](const Index& v) {
      shared += mask.at(v) * example.labels.at(v);
      total += mask.at(v) + example.labels.at(v);
    });
  }
  return 2 * shared / total;
}

void draw(const Network& network) {
  const Example example;
  const Tensor mask = predict(network, example.image);
  std::printf("\n%-24s%-24s%s\n", "voxels above 0.5", "the true ball", "your network's answer");
  for (int h = 0; h < size; ++h) {
    for (const Tensor& volume : {example.image.reshape(mask.shape), example.labels, mask}) {
      for (int w = 0; w < size; ++w) std::printf(volume(example.middle_slice, h, w) > 0.5 ? "##" : ". ");
      std::printf("    ");
    }
    std::printf("\n");
  }
}

void check_cross_entropy() {
  const auto loss = [](const Tensor& logits, const Numbers& labels) {
    Tape tape;
    const Tensor volume({1, 1, static_cast<int>(labels.size())}, labels);
    return numbers(cross_entropy(tape, Variable(logits), volume).value);
  };
  check("cross_entropy gives the value of lesson 9", [&] {
    expect_equal(loss(Tensor({2, 1, 1, 1}, {0, std::log(3.0)}), {1}), {-std::log(0.75)},
                 "The probabilities are (0.25, 0.75). The loss is minus the logarithm of the label's. If you got half "
                 "of that, divide by the number of voxels, and not of logits.");
    expect_equal(loss(Tensor({3, 1, 1, 2}), {0, 2}), {std::log(3.0)}, "Take the mean over voxels, for any classes.");
  });
  check("cross_entropy survives large logits", [&] {
    expect_equal(loss(Tensor({2, 1, 1, 1}, {1000, 0}), {1}), {1000},
                 "exp(1000) overflows, and exp(-1000) is 0. Subtract the voxel's largest logit from all its logits. "
                 "Then the loss is log(the sum of their exps) - the label's shifted logit.");
    expect_equal(loss(Tensor({2, 1, 1, 1}, {1000, 1000}), {1}), {std::log(2.0)}, "Shift the label's logit too.");
    expect_equal(loss(Tensor({2, 1, 1, 1}, {-1000, -1000}), {1}), {std::log(2.0)},
                 "The largest logit may be negative.");
  });
  check("the gradient of cross_entropy agrees with finite differences", [] {
    const Variable logits(random_tensor({3, 1, 2, 2}));
    const Tensor labels({1, 2, 2}, {0, 2, 1, 2});
    expect_right_gradient([&](Tape& tape) { return cross_entropy(tape, logits, labels); }, logits,
                          "A logit gets (its probability, less 1 at the label) / voxels, times the loss's own grad.");
  });
}

}  // namespace

int main() {
  check_cross_entropy();
  check("forward uses every parameter, and has the skip connection", [] {
    const Network network = random_network();
    const Example example;
    Tape tape;
    const Variable logits = network.forward(tape, Variable(example.image));
    expect_equal(logits.value.shape, {2, size, size, size}, "Give each layer the settings that its comment names.");
    expect(std::ranges::min(numbers(logits.value)) < 0, "Logits may be negative, so no relu follows the head.");
    tape.backward(cross_entropy(tape, logits, example.labels));
    for (const Variable& parameter : network.parameters()) {
      const Numbers gradient = numbers(parameter.grad);
      expect(gradient != Numbers(gradient.size()), "A parameter got no gradient. Does each layer add its own bias?");
    }
    for (double& value : *network.up.weight.value.storage) value = 0;
    const Numbers skipped = numbers(network.forward(tape, Variable(example.image)).value);
    expect(skipped != Numbers(skipped.size()), "Add `fine` to the output of `up`.");
  });
  check("forward has its three relus, each in its place", [] {
    const Network network;
    const Tensor image({1, 2, 2, 2}, {1, -2, 0.5, 3, -1, 0, 2, -3});
    double angle = 0;
    for (const Variable& parameter : network.parameters()) {
      for (double& value : *parameter.value.storage) value = std::sin(angle += 1);
    }
    Tape tape;
    expect_equal(numbers(sum(tape, network.forward(tape, Variable(image))).value), {6.38414},
                 "The sum of the logits is wrong. Compare forward with its comment: a relu is missing or misplaced.");
  });
  check("train_step clears old gradients and moves the parameters", [] {
    const Network network = random_network();
    const Example example;
    SGD sgd(network.parameters(), 0.01, 0);
    network.head.bias.grad(0) = 1000;
    const double before = train_step(network, sgd, example.image, example.labels);
    expect(std::abs(network.head.bias.value(0)) < 1, "Call zero_grad before backward.");
    expect(train_step(network, sgd, example.image, example.labels) < before,
           "The loss did not fall. The order is forward, loss, zero_grad, backward, step. Return the loss's value.");
  });
  check("the network learns to find the ball", [] {
    const Network network = random_network();
    SGD sgd(network.parameters(), 0.05, 0.9);
    for (int step = 1; step <= 100; ++step) {
      const Example example;
      const double loss = train_step(network, sgd, example.image, example.labels);
      if (step == 1 || step % 20 == 0) std::printf("        step %3d: loss %.3f\n", step, loss);
    }
    draw(network);
    const double score = dice(network);
    std::printf("\n        Dice score on new volumes: %.2f\n", score);
    expect(score > 0.8, "The score should pass 0.8. Does train_step make one step, with a new tape?");
  });
  finish(7, "layers/src/builtin/unet.cpp");
}
