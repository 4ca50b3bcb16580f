// Starting a run from the weights of another. The new data may have other channels, labels and spacing, so the old
// network is kept, and its first and last layers are refitted.
#pragma once
#include <string>

#include "predict/model.hpp"

namespace voxgrad::segment {

/// The plan that the new data would get, but with the network of `model`, and with scans prepared as that has learned
/// to see them, as far as they allow.
Plan plan_fine_tuning(Plan own, const Survey& survey, const Model& model);

/// The weights of `source`, refitted to `plan`. Throws, starting with `name`, if the plan has another network.
StateDict transfer_weights(const Model& source, const Plan& plan, const std::string& name);

}  // namespace voxgrad::segment
