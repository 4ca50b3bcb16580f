// From what the survey measured to a plan. The rules follow nnU-Net's (Isensee et al., Nature Methods, 2021), cut
// down to what a CPU can train in minutes. They use nothing but the data.
#pragma once
#include "folders/dataset_folder.hpp"
#include "plan/plan.hpp"
#include "plan/survey.hpp"

namespace voxgrad::segment {

Plan make_plan(const DatasetFolder& dataset, const Survey& survey);

/// Throws, starting with `name`, unless a plan from elsewhere has the dataset's channels and all of its labels.
void check_plan_fits(const Plan& plan, const std::string& name, const Survey& survey);

}  // namespace voxgrad::segment
