#pragma once
#include <voxgrad/segmenter_training.hpp>

#include "data/scratch_dataset.hpp"
#include "plan/plan.hpp"

class PlanTest : public DatasetTest {
 protected:
  /// The plan for the dataset as it is now.
  vg::segment::Plan plan() {
    std::filesystem::remove_all(run);
    vg::plan_segmenter(data, run);
    return vg::segment::read_plan(run / "plan.json");
  }

  testing::AssertionResult is_refused(const std::vector<std::string>& parts) {
    return throws([&] { plan(); }, parts);
  }
};
