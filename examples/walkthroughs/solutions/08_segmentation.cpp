// Solutions to the exercises of docs/walkthroughs/08_segmentation.md.
#include <voxgrad/compare.hpp>
#include <voxgrad/loss.hpp>
#include <voxgrad/metrics.hpp>
#include <voxgrad/reduce.hpp>
#include <voxgrad/summary.hpp>
#include <voxgrad/unet.hpp>

#include "../lesson.hpp"

int main() {
  // The sheets have 200 voxels each and share 100, so Dice is 2 * 100 / 400. The other 200 are wrong, out of 10,000.
  const Numbers accuracy_and_dice = {0.98, 0.5};
  const vg::Tensor truth = vg::zeros({100, 10, 10}, vg::DType::Int32);
  const vg::Tensor prediction = vg::zeros_like(truth);
  truth.slice(0, 50, 52).fill_(1);
  prediction.slice(0, 51, 53).fill_(1);
  check(1, accuracy_and_dice, {vg::mean(prediction == truth).item(), vg::mean_dice(prediction, truth, 2)});

  // Equal logits give each class a third, whatever the label. A first loss far above this points to a fault.
  const Numbers ignorant = {-std::log(1.0 / 3)};
  check(2, ignorant, numbers(vg::cross_entropy(vg::zeros({1, 3, 100, 10, 10}), truth.unsqueeze(0))));

  // Two kernels of 3 see 5 voxels, and the head adds none. From so near, parts of a ball and of a tube look alike.
  // Dice falls from about 0.97 to about 0.87, while the accuracy loses only one point.
  const Numbers field = {5, 5, 5};
  vg::UNet3d shallow({.widths = {8}});
  check(3, field, numbers(vg::summary(shallow, {1, 1, 16, 16, 16}).rows[0].receptive_field));
  return unsolved;
}
