// Bad arguments get an error that names the op, what it expected and what came.
#include <voxgrad/voxgrad.hpp>

#include "support/expect.hpp"

namespace {

using namespace voxgrad;

#define EXPECT_REFUSED(call, ...) EXPECT_TRUE(throws([&] { call; }, {__VA_ARGS__}))

class Refusals : public testing::Test {
 protected:
  const Tensor x = ones({2, 3, 4, 5, 6});
  const Tensor labels = zeros({2, 4, 5, 6}, DType::Int32);
};

TEST_F(Refusals, ElementByElement) {
  EXPECT_REFUSED(x + ones({4}), "add", "(2, 3, 4, 5, 6)", "(4)");
  EXPECT_REFUSED(x - Tensor(), "sub", "undefined");
  EXPECT_REFUSED(add_bias(x, ones({4})), "add_bias", "3 channels", "(4)");
  EXPECT_REFUSED(relu(labels), "relu", "float32", "int32");
  EXPECT_REFUSED(prelu(x, ones({2})), "prelu", "(3)", "(2)");
  EXPECT_REFUSED(clamp(x, {}), "clamp", "neither");
  EXPECT_REFUSED(where(x, x, 0), "where", "bool", "float32");
  EXPECT_REFUSED(one_hot(labels + 7, 3), "one_hot", "0 to 2", "7");
  EXPECT_REFUSED(dropout(x, 1.5), "dropout", "0 to 1", "1.5");
  EXPECT_REFUSED(dropout3d(ones({2, 3})), "dropout3d", "5 axes", "(2, 3)");
}

TEST_F(Refusals, Axes) {
  EXPECT_REFUSED(softmax(x, 5), "softmax", "-5 to 4", "5");
  EXPECT_REFUSED(sum(x, {1, -4}), "sum", "twice");
  EXPECT_REFUSED(sum(full({3}, 1e9, DType::Int32)), "sum", "int32", "3000000000");
  EXPECT_REFUSED(max(ones({0, 2})), "max", "(0, 2)");
  EXPECT_REFUSED(flatten(x, 3, 1), "flatten", "3", "1");
  EXPECT_REFUSED(split(x, {1, 1}, 1), "split", "the 3 of axis 1", "(1, 1)");
  EXPECT_REFUSED(split(x, 0), "split", "above 0");
  EXPECT_REFUSED(cat({}), "cat", "none");
  EXPECT_REFUSED(cat({x, ones({2, 3, 4, 5, 7})}, 1), "cat", "axis 1", "tensor 1 is (2, 3, 4, 5, 7)");
  EXPECT_REFUSED(cat({x, x.to(DType::Int32)}), "cat", "float32", "int32");
  EXPECT_REFUSED(stack({x, ones({2})}), "stack", "(2, 3, 4, 5, 6)", "(2)");
  EXPECT_REFUSED(matmul(ones({2, 3}), ones({2, 3})), "matmul", "(2, 3) and (2, 3)");
  EXPECT_REFUSED(linear(x, ones({6, 2})), "linear", "(O, I)", "(6, 2)");
}

TEST_F(Refusals, Norms) {
  for (const std::int64_t batch : {0, 1, 2}) {
    EXPECT_REFUSED(instance_norm(ones({batch, 3, 1, 1, 1})), "instance_norm", "more than one voxel");
  }
  EXPECT_REFUSED(instance_norm(x, ones({4})), "instance_norm", "3 channels", "(4)");
  EXPECT_REFUSED(group_norm(x, 2), "group_norm", "3 channels", "is 2");
  EXPECT_REFUSED(batch_norm(x, {}, {}), "batch_norm", "running_mean");

  const Tensor running = zeros({3});
  EXPECT_REFUSED(batch_norm(x, running, ones({4}), {}, {}, {.training = true}), "batch_norm", "running_var", "(4)");
  EXPECT_REFUSED(batch_norm(ones({1, 3}), running, {}, {}, {}, {.training = true}), "batch_norm", "more than one");
  EXPECT_TRUE(is_identical(running, zeros({3})));
}

TEST_F(Refusals, Windows) {
  EXPECT_REFUSED(max_pool3d(x, 5), "max_pool3d", "(5, 5, 5)", "(2, 3, 4, 5, 6)");
  EXPECT_REFUSED(max_pool3d(x, 0), "max_pool3d", "kernel", "(0, 0, 0)");
  EXPECT_REFUSED(avg_pool3d(x, 2, {.padding = 2}), "avg_pool3d", "half", "(2, 2, 2)");
  EXPECT_REFUSED(adaptive_avg_pool3d(ones({2, 3}), 1), "adaptive_avg_pool3d", "(N, C, D, H, W)", "(2, 3)");
  EXPECT_REFUSED(interpolate(x, {}), "interpolate", "neither");
  EXPECT_REFUSED(interpolate(x, {.size = {2, 2}}), "interpolate", "1 or 3", "got 2");
  EXPECT_REFUSED(interpolate(x, {.scale_factor = 0.1}), "interpolate", "become 0");
  EXPECT_REFUSED(interpolate(x, {.size = 2, .mode = InterpolateMode::Bilinear}), "interpolate", "Trilinear");
  EXPECT_REFUSED(pad(x, {1, 2, 3}), "pad", "(1, 2, 3)");
  EXPECT_REFUSED(pad(x, {-4, -4}), "pad", "crop more");
  EXPECT_REFUSED(pad(x, {6, 0}, {.mode = PadMode::Reflect}), "pad", "axis 4", "6 more");
  EXPECT_REFUSED(max_pool2d(x, 2), "max_pool2d", "4 axes", "(2, 3, 4, 5, 6)");
  EXPECT_REFUSED(conv2d(ones({1, 3, 5, 5}), ones({2, 4, 3, 3})), "conv2d", "4 input channels");
}

TEST_F(Refusals, Losses) {
  Tensor stray = labels.clone();
  stray.data<std::int32_t>()[101] = 3;
  EXPECT_REFUSED(cross_entropy(x, stray), "cross_entropy", "0 to 2", "one is 3");
  EXPECT_REFUSED(dice_loss(x, labels - 1), "dice_loss", "0 to 2", "one is -1");
  EXPECT_REFUSED(cross_entropy(x, labels.unsqueeze(1)), "cross_entropy", "(2, 4, 5, 6)", "(2, 1, 4, 5, 6)",
                 "squeeze(1)");
  EXPECT_REFUSED(dice_loss(x, x > 0), "dice_loss", "(2, 4, 5, 6)", "argmax");
  EXPECT_REFUSED(cross_entropy(x, labels.to(DType::Float32)), "cross_entropy", "int32", "float32");
  EXPECT_REFUSED(cross_entropy(x, labels, {.weight = ones({2})}), "cross_entropy", "(3)", "(2)");
  EXPECT_REFUSED(focal_loss(x, labels, {.gamma = -1}), "focal_loss", "gamma", "-1");
  EXPECT_REFUSED(dice_loss(x.slice(1, 0, 1), labels + 1), "dice_loss", "2 classes", "sigmoid");
  EXPECT_REFUSED(mse_loss(ones({3, 1}), ones({3})), "mse_loss", "(3, 1)", "(3)");
  EXPECT_REFUSED(binary_cross_entropy_with_logits(x, x, {.pos_weight = ones({3})}), "binary_cross_entropy", "(3)");
}

}  // namespace
