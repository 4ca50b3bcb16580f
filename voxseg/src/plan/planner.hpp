// From what the survey measured to a plan. The rules follow nnU-Net's (Isensee et al., Nature Methods, 2021), cut
// down to what a CPU can train in minutes. They use nothing but the data and the effort, and never the machine's speed.
#pragma once
#include "folders/dataset_folder.hpp"
#include "plan/plan.hpp"
#include "plan/run_folder.hpp"
#include "plan/survey.hpp"

namespace voxgrad::segment {

/// How long a run is, in three coarse grades: up to 20 minutes or 10,000 steps, up to four times that, or more.
constexpr std::array<double, 3> efforts = {1, 4, 16};
/// The minutes, unlike the steps, are shared by so many `folds`.
double effort_of(const RunSettings& settings, std::int64_t folds);

Plan make_plan(const DatasetFolder& dataset, const Survey& survey, double effort = 1);

/// Throws, starting with `name`, unless a plan from elsewhere has the dataset's channels and all of its labels.
void check_plan_fits(const Plan& plan, const std::string& name, const Survey& survey);

}  // namespace voxgrad::segment
