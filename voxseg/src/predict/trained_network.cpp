#include <voxgrad/trained_network.hpp>

#include "predict/model.hpp"

namespace voxgrad {

TrainedNetwork load_trained_network(const std::filesystem::path& run) {
  segment::Model model = segment::load_model(run);
  model.net.eval();
  return {std::move(model.net), model.plan.patch_size, to_json(model.plan)};
}

}  // namespace voxgrad
