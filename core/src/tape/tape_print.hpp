// What a tape notes only so that it can be printed.
#pragma once
#include <vector>
#include <voxgrad/tape.hpp>

namespace voxgrad {

/// `attributes`, followed by the text of the settings that are shown.
Attributes with_text_of(const OpSettings& settings, Attributes attributes);

/// The elements of a small tensor, and none of a larger one.
std::vector<double> elements_to_show(const Tensor& tensor);

}  // namespace voxgrad
