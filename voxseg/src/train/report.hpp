#pragma once
#include <span>

#include "train/training.hpp"

namespace voxgrad::segment {

/// Writes validation.csv and report.html for one run, or for the folds of a cross-validation, and returns the scores of
/// all their cases. The report is one page that needs no other file and runs no script.
Validation write_report(const RunFolder& folder, std::span<const RunOutcome> runs);

}  // namespace voxgrad::segment
