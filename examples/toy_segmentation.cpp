// A small network learns to tell balls from tubes in noisy volumes. Both are equally bright, so it has to see shape.
//
//   toy_segmentation [PICTURE.png]
#include <unistd.h>

#include <cstdio>
#include <string>
#include <voxgrad/voxgrad.hpp>

namespace vg = voxgrad;

constexpr int steps = 800;
constexpr std::int64_t classes = 3;  // background, ball, tube
constexpr vg::Int3 size = 32;

/// A convolution, then a norm and a leaky ReLU. The norm has a bias, so the convolution needs none.
struct Block : vg::Module {
  Block(std::int64_t in, std::int64_t out, const vg::ConvOptions& options)
      : conv(add("conv", vg::Conv3d(in, out, 3, options, vg::no_bias))),
        norm(add("norm", vg::InstanceNorm3d(out, {.affine = true, .activation = vg::Activation::leaky_relu()}))) {}

  vg::Tensor forward(const vg::Tensor& x) override { return norm(conv(x)); }

  vg::Conv3d& conv;
  vg::InstanceNorm3d& norm;
};

/// The smallest U-Net: at half the resolution it sees far enough to know what a thing is, and the skip says where.
struct Net : vg::Module {
  // Each of the 32 outputs of `mix` listens to 16 of its 32 inputs.
  vg::ConnectionTable wiring = vg::ConnectionTable::grouped(32, 32, 2);

  Block& stem = add("stem", Block(1, 16, {.padding = 1}));
  Block& down = add("down", Block(16, 32, {.stride = 2, .padding = 1}));
  Block& mix = add("mix", Block(32, 32, {.padding = 1, .connections = wiring}));
  Block& widen = add("widen", Block(32, 32, {.padding = 1}));
  vg::ConvTranspose3d& up = add("up", vg::ConvTranspose3d(32, 16, 2, {.stride = 2}, vg::no_bias));
  Block& merge = add("merge", Block(16, 16, {.padding = 1}));
  vg::Conv3d& head = add("head", vg::Conv3d(16, classes, 1, {}, vg::no_bias));
  vg::Bias& bias = add("bias", vg::Bias(classes));

  vg::Tensor forward(const vg::Tensor& x) override {
    const vg::Tensor fine = stem(x);                   // (N, 16, D, H, W)
    const vg::Tensor coarse = widen(mix(down(fine)));  // (N, 32, D/2, H/2, W/2)
    return bias(head(merge(up(coarse) + fine)));       // (N, classes, D, H, W)
  }
};

/// One bar that grows on a terminal, and ten lines in a log.
void show_progress(int step, double loss) {
  const bool on_terminal = isatty(STDOUT_FILENO) == 1;
  if (!on_terminal && step % (steps / 10) != 0) return;
  const std::string bar(40 * step / steps, '#');
  std::printf("[%-40s] step %3d of %d, loss %.3f%c", bar.c_str(), step, steps, loss,
              on_terminal && step < steps ? '\r' : '\n');
  std::fflush(stdout);
}

/// The middle slice of the first three volumes.
vg::Figure draw(const vg::Tensor& images, const vg::Tensor& truth, const vg::Tensor& prediction) {
  std::vector<std::vector<vg::Panel>> rows;
  for (int n = 0; n < 3; ++n) {
    const auto slice = [&](const vg::Tensor& volumes) { return volumes.select(0, n).select(0, size.d / 2); };
    rows.push_back({{.image = slice(images.squeeze(1)), .caption = "image"},
                    {.labels = slice(truth), .caption = "truth"},
                    {.labels = slice(prediction), .caption = "prediction"}});
  }
  return vg::plot_panels(rows, {.class_names = {"background", "ball", "tube"}});
}

int main(int argc, char** argv) {
  vg::manual_seed(0);
  Net net;
  vg::SGD sgd(net.parameters(), {.lr = 0.1, .momentum = 0.9, .nesterov = true});
  vg::PolynomialLR schedule(sgd, steps, 0.9);

  for (int step = 1; step <= steps; ++step) {
    const auto [images, labels] = vg::make_phantoms(2, size);  // new ones at every step
    vg::Tape tape;                                             // records every operation while it lives
    const vg::Tensor logits = net(images);
    const vg::Tensor loss = vg::cross_entropy(logits, labels) + vg::dice_loss(logits, labels);
    sgd.zero_grad();
    tape.backward(loss);  // gives each parameter its gradient
    sgd.step();           // moves each against it
    schedule.step();
    show_progress(step, loss.item());
  }

  // Phantoms that it has never seen. With no tape, nothing is recorded.
  const auto [images, truth] = vg::make_phantoms(16, size);
  const vg::Tensor prediction = vg::argmax(net(images), 1);
  const char* picture = argc > 1 ? argv[1] : "toy_segmentation.png";
  draw(images, truth, prediction).save(picture);
  std::printf("wrote %s\nmean Dice %.3f\n", picture, vg::mean_dice(prediction, truth, classes));
}
