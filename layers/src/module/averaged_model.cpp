#include <voxgrad/arithmetic.hpp>
#include <voxgrad/averaged_model.hpp>

#include "checks.hpp"
#include "precision.hpp"
#include "state.hpp"

namespace voxgrad::detail {

double checked_decay(double decay) {
  check_fraction("AveragedModel", "decay", decay);
  return decay;
}

void update_average(Module& average, Tensor& n_averaged, const Module& model, double decay) {
  const StateDict latest = model.state_dict();  // constants, so a tape records none of this
  compare_state(average.state_dict(), latest).refuse_any("AveragedModel::update_parameters");
  if (n_averaged.item() == 0) {
    average.load_state_dict(latest);
  } else {
    for (auto& [name, parameter] : average.named_parameters()) {
      const Tensor before = parameter.detach().to(working_dtype(parameter.dtype()));
      parameter.copy_(before + (1 - decay) * (latest.at(name) - before));
    }
    for (auto& [name, buffer] : average.named_buffers()) buffer.copy_(latest.at(name));
  }
  n_averaged.fill_(n_averaged.item() + 1);
}

}  // namespace voxgrad::detail
