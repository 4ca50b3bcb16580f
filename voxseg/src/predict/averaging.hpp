#pragma once
#include <string>

#include "predict/model.hpp"

namespace voxgrad::segment {

/// Throws unless two models take the same channels and find the same structures, so that their mean has a meaning.
void check_can_average(const Model& model, const std::string& name, const Model& first, const std::string& first_name);

}  // namespace voxgrad::segment
