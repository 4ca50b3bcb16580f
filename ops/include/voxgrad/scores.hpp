// How good a classifier or a restored volume is. For a segmentation, see <voxgrad/dice.hpp>.
#pragma once
#include <voxgrad/tensor.hpp>

namespace voxgrad {

/// The area under the ROC curve: the chance that a positive sample scores above a negative one. A tie counts half.
/// With two classes, `scores` (N) rise with class 1, and `truth` (N) is 0 or 1. With more, `scores` (N, C) are
/// probabilities, `truth` is classes (N) or zeros and ones (N, C), and the result is the mean for each class against
/// the rest. It is NaN, with a warning, if a class has no positive sample or no negative one.
double roc_auc(const Tensor& scores, const Tensor& truth);

/// The peak signal-to-noise ratio of each sample of (N, ...), in decibels: 10 log10(max_val^2 / mean squared error).
/// The result is (N).
Tensor psnr(const Tensor& prediction, const Tensor& truth, double max_val);

struct SsimOptions {
  double data_range = 1;      ///< the largest value that a voxel can have, less the smallest
  Int3 win_size = 11;         ///< of the Gaussian window; {1, 11, 11} compares slice by slice
  double kernel_sigma = 1.5;  ///< its deviation, in voxels
  double k1 = 0.01;           ///< times `data_range`: brightness below this counts for little
  double k2 = 0.03;           ///< likewise for contrast
};

/// The structural similarity of each sample of (N, C, D, H, W): 1 for equal volumes. The result is (N), the mean over
/// the channels and over all windows that fit inside. It is differentiable, so `1 - mean(ssim(y, truth))` is a loss.
Tensor ssim(const Tensor& prediction, const Tensor& truth, const SsimOptions& options = {});

}  // namespace voxgrad
