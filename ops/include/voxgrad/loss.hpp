#pragma once
#include <cstdint>
#include <voxgrad/tensor.hpp>

namespace voxgrad {

/// What becomes of a loss's terms: one number, or (`None`) a term for each element or label.
enum class Reduction { Mean, Sum, None };

// ---- One class for each voxel: `logits` is (N, C, ...), and `labels` is (N, ...), whole numbers in [0, C)

struct CrossEntropyOptions {
  Tensor weight = {};                     ///< (C), a constant: scales each class's terms
  std::int64_t ignore_index = -100;       ///< voxels with this label add nothing, and get no gradient
  Reduction reduction = Reduction::Mean;  ///< the mean divides by the labels' summed weights; 0 if all are ignored
  double label_smoothing = 0;             ///< the share of each target that is spread over all classes
};

/// -log p, where p is the softmax of the logits at the label.
Tensor cross_entropy(const Tensor& logits, const Tensor& labels, const CrossEntropyOptions& options = {});

/// As for `cross_entropy`.
struct NllLossOptions {
  Tensor weight = {};
  std::int64_t ignore_index = -100;
  Reduction reduction = Reduction::Mean;
};

/// `cross_entropy` for a network that ends in `log_softmax`.
Tensor nll_loss(const Tensor& log_probabilities, const Tensor& labels, const NllLossOptions& options = {});

/// As for `cross_entropy`, which is the case gamma = 0.
struct FocalLossOptions {
  double gamma = 2;
  Tensor weight = {};
  std::int64_t ignore_index = -100;
  Reduction reduction = Reduction::Mean;
};

/// -(1 - p)^gamma log p: cross-entropy that counts easy voxels less.
Tensor focal_loss(const Tensor& logits, const Tensor& labels, const FocalLossOptions& options = {});

struct DiceLossOptions {
  double smooth = 1e-5;              ///< added above and below the line, so that an absent class gives no 0 / 0
  std::int64_t ignore_index = -100;  ///< voxels with this label add nothing, and get no gradient
  bool include_background = false;   ///< whether class 0 counts in the mean
  bool batch = true;                 ///< false gives each sample a Dice of its own, and averages those
};

/// One minus the soft Dice of softmax(logits), averaged over the classes. By default each class's sums run
/// over the whole batch.
Tensor dice_loss(const Tensor& logits, const Tensor& labels, const DiceLossOptions& options = {});

// ---- A target for each element: both tensors have one shape

struct LossOptions {
  Reduction reduction = Reduction::Mean;
};

/// (x - target)^2
Tensor mse_loss(const Tensor& x, const Tensor& target, const LossOptions& options = {});
/// |x - target|
Tensor l1_loss(const Tensor& x, const Tensor& target, const LossOptions& options = {});

struct BinaryCrossEntropyOptions {
  Tensor weight = {};  ///< scales each term; broadcast to the logits
  Reduction reduction = Reduction::Mean;
  Tensor pos_weight = {};  ///< scales the target's side of each term; broadcast too: (C, 1, 1, 1) for volumes
};

/// -(target log p + (1 - target) log(1 - p)), where p = sigmoid(logits). Targets lie in [0, 1], and may be a mask.
Tensor binary_cross_entropy_with_logits(const Tensor& logits, const Tensor& target,
                                        const BinaryCrossEntropyOptions& options = {});

}  // namespace voxgrad
