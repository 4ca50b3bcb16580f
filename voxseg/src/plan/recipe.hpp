// The planner's rules for how the network learns: the optimizer, the loss and the augmentation.
#pragma once
#include "plan/channels_and_classes.hpp"

namespace voxgrad::segment {

/// An organ is much the same size in everyone. A tumour is not: its upper quartile is at least twice its lower one.
/// This is true if every class is like that.
bool are_lesions(const Structures& structures);

/// Fills in those parts of a plan whose axes are chosen already.
void plan_recipe(Plan& plan, const Structures& structures, bool has_lesions);

}  // namespace voxgrad::segment
