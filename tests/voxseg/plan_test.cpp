// The planner's rules, and plan.json.
#include <cmath>
#include <voxgrad/arithmetic.hpp>
#include <voxgrad/compare.hpp>

#include "plan/normalization.hpp"
#include "plan/planner.hpp"
#include "plan_fixture.hpp"
#include "support/log_capture.hpp"

using namespace vg::segment;
using vg::Int3;

namespace {

using Plans = PlanTest;

/// The plan for ten cases that are all alike, with one structure so many millimetres thick.
Plan plan_for(Int3 size, const Lengths& spacing, double thickness, Range values = {0, 500}, double effort = 1) {
  const Structure structure = {1,          1000, 4 * std::pow(thickness, 3), 1000, {thickness, thickness, thickness},
                               {{40, 160}}};
  const CaseSummary summary = {size, spacing, {values}, {{values.low, 300}}, {structure}};
  return make_plan({}, {.cases = std::vector(10, summary), .voxels = {{0, 9000}, {1, 1000}}}, effort);
}

TEST(Planner, SmallStructuresGetSmallerPatchesAndSkewedValuesALogarithm) {
  const Plan plan = plan_for({80, 90, 100}, {1, 1, 1}, 4, {0, 2000});
  EXPECT_EQ(plan.patch_size, Int3(32));
  EXPECT_EQ(plan.batch_size, 4);
  EXPECT_EQ(plan.channels[0].normalization, Normalization::PerCaseLog);
  EXPECT_EQ(plan_for({80, 90, 100}, {1, 1, 1}, 4).channels[0].normalization, Normalization::PerCase);
}

TEST(Planner, ASmallScanIsOnePatch) {
  const Plan plan = plan_for({36, 50, 35}, {1, 1, 1}, 8);
  EXPECT_EQ(plan.patch_size, Int3(40, 56, 40));
  EXPECT_EQ(plan.widths, (vg::Shape{16, 32, 64, 128}));
  EXPECT_EQ(plan.spacing, (Lengths{1, 1, 1}));
  EXPECT_FALSE(plan.channels[0].is_absolute());
  EXPECT_TRUE(plan.classes[1].keep_largest);
  EXPECT_FALSE(plan.augmentation.mirror);
}

TEST(Planner, ThickSlicesAreLeftAloneAtFirst) {
  const Plan plan = plan_for({200, 200, 20}, {0.6, 0.6, 4}, 3);
  EXPECT_EQ(plan.axes, "RAS");
  EXPECT_EQ(plan.spacing, (Lengths{4, 0.6, 0.6}));
  EXPECT_EQ(plan.kernels[0], Int3(1, 3, 3));
  EXPECT_EQ(plan.strides[1], Int3(1, 2, 2));
  EXPECT_EQ(plan.kernels.back(), Int3(3));
}

TEST(Planner, AnAxisThatIsTooShortToHalveTakesNoKernelFromTheOthers) {
  const Plan plan = plan_for({48, 28, 32}, {1, 1, 1}, 8);
  EXPECT_EQ(plan.strides.back(), Int3(2, 1, 2));
  EXPECT_EQ(plan.kernels.back(), Int3(3));
}

TEST(Planner, ALargeScanIsCoarsenedAsFarAsItsStructuresAllow) {
  const Plan organ = plan_for({300, 512, 512}, {1, 0.8, 0.8}, 40, {-1024, 900});
  EXPECT_NEAR(organ.spacing[1], 3.4, 0.2);
  EXPECT_EQ(organ.spacing[0], organ.spacing[1]);
  EXPECT_NEAR(organ.channels[0].window.low, 40 - 1924 / 20.0, 0.1);
  EXPECT_EQ(plan_for({300, 512, 512}, {1, 0.8, 0.8}, 3).spacing, (Lengths{1, 0.8, 0.8}));
}

TEST(Planner, AThickStructureInASmallScanIsCoarsenedLessTheLongerTheRun) {
  const auto spacing_for = [](const RunSettings& settings, std::int64_t folds) {
    return plan_for(100, {1, 1, 1}, 30, {0, 500}, effort_of(settings, folds)).spacing[0];
  };
  EXPECT_NEAR(spacing_for({.minutes = 7}, 1), 30 / 12.0, 0.15);
  EXPECT_EQ(spacing_for({.minutes = 100}, 5), spacing_for({.steps = 300}, 5));
  EXPECT_NEAR(spacing_for({.minutes = 60}, 1), 30 / 19.0, 0.1);
  EXPECT_EQ(spacing_for({.steps = 100'000}, 1), 1);
}

TEST(Planner, LesionsAreAugmentedMoreThanOrgansAndSpunUnlessTheyKeepToOneSide) {
  const auto augmentation_for = [](double growth, double across, int classes) {
    Survey survey = {.voxels = {{0, 9000}}};
    for (int i = 0; i < 10; ++i) {
      CaseSummary& item = survey.cases.emplace_back(CaseSummary{40, {1, 1, 1}, {{0, 500}}, {{0, 300}}});
      for (int label = 1; label <= classes; ++label) {
        item.structures.push_back(
            {label, 1000, 1000 * std::pow(growth, i), 1000, {9, 9, 9}, {{40, 160}}, {0.8, 0.5, across}});
      }
    }
    return make_plan({}, survey).augmentation;
  };
  EXPECT_EQ(augmentation_for(1.05, 0.5, 1), Augmentation());
  const Augmentation lesion = augmentation_for(1.3, 0.5, 1);
  EXPECT_GT(lesion.scale, Augmentation().scale);
  EXPECT_GT(lesion.structure_offset, 0);
  EXPECT_EQ(lesion.spin, 180);
  EXPECT_FALSE(lesion.mirror);
  EXPECT_EQ(augmentation_for(1.3, 0.7, 1).spin, 0);
  const Augmentation two = augmentation_for(1.3, 0.5, 2);
  EXPECT_EQ(two.scale, lesion.scale);
  EXPECT_EQ(two.spin + two.structure_offset, 0);
}

TEST(Planner, AFewSmallLesionsKeepFineVoxelsAndPartlyDrawnMasksCountAsOrgans) {
  Survey survey = {.voxels = {{0, 9000}}};
  const auto add_case = [&](double side) {
    const Structure lesion = {1, 1000, std::pow(side, 3), 1000, {side, side, side}, {{40, 160}}};
    survey.cases.push_back({96, {1, 1, 1}, {{0, 500}}, {{0, 300}}, {lesion}});
  };
  for (const double side : {25, 30, 40, 50, 60}) add_case(side);
  EXPECT_GT(make_plan({}, survey).spacing[0], 2.5);
  for (const double side : {3, 3}) add_case(side);
  EXPECT_EQ(make_plan({}, survey).spacing[0], 1);
  EXPECT_NE(make_plan({}, survey).augmentation, Augmentation());
  survey.partly_labeled = true;
  EXPECT_EQ(make_plan({}, survey).augmentation, Augmentation());
}

TEST(Planner, EveryShapeGetsAPlanThatCanBeReadBack) {
  const ScratchFolder folder;
  vg::Generator generator(8);
  for (int trial = 0; trial < 200; ++trial) {
    const auto length = [&] { return std::llround(std::pow(600, generator.uniform())); };
    const auto spacing = [&] { return std::pow(4, generator.uniform(-1, 1)); };
    const Plan plan = plan_for({length(), length(), length()}, {spacing(), spacing(), spacing()}, 10 * spacing());
    EXPECT_EQ(to_json(read_plan(folder.write("plan.json", to_json(plan)))), to_json(plan));
    EXPECT_LT(plan.patch_size.product(), 250'000) << to_json(plan);
  }
}

TEST_F(Plans, AnEditedPlanIsCheckedAndNeverLost) {
  add_phantoms(2);
  const std::string text = vg::plan_segmenter(data, run);
  EXPECT_EQ(to_json(read_plan(run / "plan.json")), text);
  const auto edit = [&](const std::string& from, const std::string& to) {
    return folder.write("run/plan.json", std::string(text).replace(text.find(from), from.size(), to));
  };
  const std::array<std::string, 3> mistakes[] = {{"\"widths\"", "\"width\"", "\"width\" is not a setting"},
                                                 {"[12, 14, 16]", "[12, 15, 16]", "patch_size: expected multiples"},
                                                 {"[16, 32", "[16, 0", "widths[1]: expected a whole number"},
                                                 {"[[3, 3, 3]", "[[3, 4, 3]", "kernels[0]: expected odd"},
                                                 {"\"label\": 2", "\"label\": 5", "no class for label 2"},
                                                 {"version\": ", "version\": 9", "newer"}};
  for (const auto& [from, to, cause] : mistakes) {
    const Path path = edit(from, to);
    EXPECT_TRUE(throws([&] { vg::plan_segmenter(data, run, {.plan = path}); }, {"plan.json", cause}));
  }
  edit("[16, 32", "[8, 24");
  EXPECT_TRUE(throws([&] { vg::train_segmenter(data, run, {.steps = 1}); }, {"plan.json", "differs"}));
  vg::train_segmenter(data, run, {.steps = 1, .plan = run / "plan.json"});
  EXPECT_TRUE(contains(folder.read("run/plan.json"), "[8, 24"));
}

TEST(Planner, KeepsOnlyTheLargestPieceWhereThatDeletesNextToNothing) {
  const auto keeps_largest = [](std::int64_t stray_in_all, std::int64_t stray_in_one) {
    const Structure structure = {1, 10'000, 10'000, 10'000 - stray_in_all, {9, 9, 9}, {{40, 160}}};
    Survey survey = {.cases = std::vector(40, CaseSummary{40, {1, 1, 1}, {{0, 500}}, {{0, 300}}, {structure}}),
                     .voxels = {{0, 90'000}, {1, 10'000}}};
    survey.cases[0].structures[0].largest_piece -= stray_in_one;
    return make_plan({}, survey).classes[1].keep_largest;
  };
  EXPECT_TRUE(keeps_largest(2, 30));
  EXPECT_FALSE(keeps_largest(800, 0));
  EXPECT_FALSE(keeps_largest(50, 0));
  EXPECT_FALSE(keeps_largest(0, 200));
}

TEST_F(Plans, TheBackgroundStaysSoEvenIfNoMaskHoldsIt) {
  const vg::LabeledBatch item = phantom(0);
  add("a.nii", {item.images, vg::where(item.labels == 0, 3, item.labels)});
  vg::plan_segmenter(data, run, {.ignore_label = 3});
  EXPECT_EQ(read_plan(run / "plan.json").classes.at(0).label, 0);

  folder.write("data/dataset.json", R"({"labels": {"background": 0, "liver": 1, "cyst": 2, "ignore": 3}})");
  const LogCapture log;
  const Plan made = plan();
  ASSERT_EQ(made.classes.size(), 3);
  EXPECT_EQ(made.classes[0].name, "background");
  EXPECT_TRUE(contains(log.text(), "no mask holds label 0"));
  EXPECT_TRUE(throws([&] { vg::plan_segmenter(data, run, {.ignore_label = 2}); }, {"\"ignore\" is label 3"}));

  folder.write("data/dataset.json", R"({"labels": {"background": 3, "liver": 1, "cyst": 2}})");
  EXPECT_TRUE(throws([&] { vg::plan_segmenter(data, run, {.ignore_label = 3}); }, {"label 3 the background"}));
}

TEST_F(Plans, AChannelsNameChoosesItsNormalization) {
  add_phantoms(1);
  const auto channel_named = [&](const std::string& name) {
    folder.write("data/dataset.json", R"({"channel_names": {"0": ")" + name + "\"}}");
    return plan().channels.at(0);
  };
  for (const char* name : {"CTA", "ct_arterial", "C.T."}) {
    EXPECT_EQ(channel_named(name).normalization, Normalization::Window) << name;
  }
  for (const char* name : {"OCT", "PET/CT", "zscore"}) EXPECT_FALSE(channel_named(name).is_absolute()) << name;

  vg::Tensor image = vg::tensor({51, 102, 255}, {1, 1, 1, 3}).expand({3, 1, 1, 3}).contiguous();
  normalize(image, {channel_named("noNorm"), channel_named("rescale_to_0_1"), channel_named("rgb_to_0_1")});
  EXPECT_TRUE(is_close(image.reshape({-1}), vg::tensor({51, 102, 255, 0, 0.25, 1, 0.2, 0.4, 1})));
}

}  // namespace
