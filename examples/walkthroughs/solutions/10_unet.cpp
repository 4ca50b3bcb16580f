// Solutions to the questions and the exercise of docs/walkthroughs/10_unet.md.
#include "../checks/10_unet.hpp"

/// The U itself, for an input whose sizes fit. Every level's output but the lowest waits in `skips` for the way up.
vg::Tensor down_and_up(vg::UNet3d& net, vg::Tensor y) {
  std::vector<vg::Tensor> skips;
  for (std::int64_t level = 0; level < net.encoder().size(); ++level) {
    y = net.encoder()[level](y);
    skips.push_back(y);
  }
  for (std::int64_t level = net.decoder().size() - 1; level >= 0; --level) {
    y = net.decoder()[level](vg::cat({net.up()[level](y), skips[level]}, 1));
  }
  return net.head()(y);
}

vg::Tensor crop(const vg::Tensor& logits, const vg::Tensor& x) {
  return logits.slice(2, 0, x.size(2)).slice(3, 0, x.size(3)).slice(4, 0, x.size(4));
}

// Each level but the first halves the size, so the size must be a multiple of 2 to the power of (levels - 1).
vg::Tensor forward_any_size(vg::UNet3d& net, const vg::Tensor& x) {
  const std::int64_t multiple = std::int64_t{1} << (net.encoder().size() - 1);
  const auto missing = [&](std::int64_t axis) { return (multiple - x.size(axis) % multiple) % multiple; };
  return crop(down_and_up(net, vg::pad(x, {0, missing(4), 0, missing(3), 0, missing(2)})), x);
}

// The tempting mistake is to pad a size that fits already. The shape comes out right, but the extra zeros change the
// means that the norms take, and so every logit.
vg::Tensor always_padding(vg::UNet3d& net, const vg::Tensor& x) {
  const std::int64_t multiple = std::int64_t{1} << (net.encoder().size() - 1);
  const auto missing = [&](std::int64_t axis) { return multiple - x.size(axis) % multiple; };
  return crop(down_and_up(net, vg::pad(x, {0, missing(4), 0, missing(3), 0, missing(2)})), x);
}

int main() {
  // The first kernel sees 3 voxels. The second adds 2 steps of 2 voxels, and the third adds 2 steps of 4.
  question_1({3 + 2 * 2 + 2 * 4});
  // Five levels have four halvings between them.
  question_2({16});
  exercise(check_any_size, forward_any_size);
  mistake(check_any_size, always_padding);
  return failures;
}
