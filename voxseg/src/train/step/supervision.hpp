// The loss. With deep supervision, as in nnU-Net, coarser stages of the decoder have to predict the labels too. The
// layers that see the most of a scan then get a gradient of their own, and learn much sooner.
#pragma once
#include <voxgrad/unet.hpp>

#include "plan/plan.hpp"

namespace voxgrad::segment {

/// Its parameters are the heads of those stages. Only training needs them, so they are not among the model's weights.
class Supervision : public Module {
 public:
  explicit Supervision(const Plan& plan);

  struct Result {
    Tensor logits;  ///< the network's own
    Tensor loss;    ///< cross-entropy plus Dice loss; each stage counts half as much as the one above it
  };
  Result run(UNet3d& net, const Tensor& images, const Tensor& labels) const;

 private:
  ModuleList<Conv3d>& heads_ = add("heads", ModuleList<Conv3d>());  // for stages 1, 2, ...
};

}  // namespace voxgrad::segment
