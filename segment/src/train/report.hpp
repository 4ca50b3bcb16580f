#pragma once
#include <string>
#include <vector>

#include "folders/split.hpp"
#include "train/trainer.hpp"
#include "train/validation.hpp"

namespace voxgrad::segment {

/// One HTML page that needs no other file and runs no script.
std::string make_report(const std::string& title, const Plan& plan, const Split& split, const std::vector<LogRow>& log,
                        const Validation& validation);

}  // namespace voxgrad::segment
