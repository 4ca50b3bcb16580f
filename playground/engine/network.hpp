// A network that is built from a list of layers. The page makes the list, in playground/plan.js.
#pragma once
#include <cstdint>
#include <string>
#include <vector>
#include <voxgrad/voxgrad.hpp>

namespace playground {

namespace vg = voxgrad;

struct LayerPlan {
  std::string name = {};
  std::string kind = {};  ///< "conv": 3x3x3, a norm and a ReLU. "up": transposed, to twice the size. "head": 1x1x1
  int in = 0;
  int out = 0;
  int stride = 1;
  bool norm = false;
  std::string skip = {};   ///< the earlier layer whose result is joined to this one's input, if any
  std::string table = {};  ///< rows of O and X; empty connects everything
};

class Network : public vg::Module {
 public:
  explicit Network(std::vector<LayerPlan> plan);
  vg::Tensor forward(const vg::Tensor& x) override;

 private:
  std::vector<LayerPlan> plan_;
  std::vector<vg::Module*> layers_;
};

}  // namespace playground
