// From files to a plan: layouts, problems, splits and the planner's rules. And masks against masks.
#include <cmath>
#include <sstream>
#include <voxgrad/arithmetic.hpp>
#include <voxgrad/evaluation.hpp>
#include <voxgrad/rearrange.hpp>

#include "dataset/split.hpp"
#include "limits.hpp"
#include "plan/planner.hpp"
#include "scratch_dataset.hpp"

using namespace vg::segment;
using vg::DType;
using vg::Int3;
using Places = std::vector<std::size_t>;

namespace {

class Datasets : public DatasetTest {
 protected:
  Plan plan() {
    std::filesystem::remove_all(run);
    vg::plan_segmenter(data, run);
    return read_plan(run / "plan.json");
  }
  testing::AssertionResult is_refused(const std::vector<std::string>& parts) {
    return throws([&] { plan(); }, parts);
  }
};

TEST_F(Datasets, OtherFilesAmongTheScansAreSkipped) {
  add_phantoms(2);
  add("Zoë 3.NII.GZ", phantom(3));
  for (const std::string name : {"._c0.nii.gz", ".DS_Store", "README"}) folder.write("data/imagesTr/" + name, "junk");
  const Dataset dataset = find_cases(data);
  ASSERT_EQ(dataset.cases.size(), 3);
  EXPECT_EQ(dataset.cases[0].name, "Zoë 3");
  EXPECT_EQ(plan().classes.size(), 3);
}

TEST_F(Datasets, TheDecathlonsListPairsFilesOfAnyNames) {
  vg::write_nifti(data / "imagesTr/scan.nii", vg::cat({phantom(0).images, phantom(1).images}));
  vg::write_nifti(data / "labelsTr/mask.nii", phantom(0).labels);
  folder.write("data/dataset.json",
               "\xEF\xBB\xBF"
               R"({"modality": {"1": "CT", "0": "T2"},
    "labels": {"0": "air", "1": "ball", "2": "tube", "3": "never drawn"},
    "training": [{"image": "./imagesTr/scan.nii.gz", "label": "labelsTr\\mask.nii"}]})");
  const Plan made = plan();
  ASSERT_EQ(made.channels.size(), 2);
  EXPECT_FALSE(made.channels[0].window);
  EXPECT_TRUE(made.channels[1].window);
  ASSERT_EQ(made.classes.size(), 3);
  EXPECT_EQ(made.classes[2].name, "tube");
}

TEST_F(Datasets, NnUNetsLayoutHasAFileForEachChannel) {
  const auto [image, labels] = phantom(0);
  labels.slice(1, 0, 1).fill_(3);
  vg::write_nifti(data / "imagesTr/a_0001_0000.nii.gz", image);
  vg::write_nifti(data / "imagesTr/a_0001_0001.nii", image);
  vg::write_nifti(data / "labelsTr/a_0001.nii.gz", labels);
  folder.write("data/dataset.json", R"({"channel_names": {"0": "T1", "1": "T2"},
    "labels": {"background": 0, "both": [1, 2], "tube": 2, "ignore": 3}})");
  EXPECT_EQ(find_cases(data).cases.at(0).name, "a_0001");
  const Plan made = plan();
  EXPECT_EQ(made.channels.at(1).name, "T2");
  ASSERT_EQ(made.classes.size(), 3);
  EXPECT_EQ(made.classes[2].name, "tube");
}

TEST_F(Datasets, RoundingInLabelsAndAffinesIsAccepted) {
  const auto [image, labels] = phantom(0);
  vg::write_nifti(data / "imagesTr/a.nii", image, spaced(1, 1, 1));
  vg::write_nifti(data / "labelsTr/a.nii", labels * 0.999, spaced(1.0001, 0.9999, 1));
  // A mask that has only its image's qform.
  vg::VolumeGeometry geometry = spaced(1, 1, 1);
  geometry.sform[0][3] = 40;
  vg::write_nifti(data / "imagesTr/b.nii", image, geometry);
  geometry.sform_code = 0;
  vg::write_nifti(data / "labelsTr/b.nii", labels, geometry);
  const Plan made = plan();
  ASSERT_EQ(made.classes.size(), 3);
  EXPECT_EQ(made.classes[2].label, 2);
}

TEST_F(Datasets, EveryProblemIsListedByFileName) {
  add_phantoms(10);
  folder.write("data/dataset.json", R"({"labels": {"0": "background", "1": "ball", "2": "tube"}})");
  const auto [image, labels] = phantom(0);
  vg::VolumeGeometry shifted = spaced(1, 1, 1);
  shifted.sform[2][3] = 1;
  std::filesystem::remove(data / "labelsTr/c0.nii");
  std::filesystem::remove(data / "imagesTr/c1.nii");
  std::filesystem::resize_file(data / "imagesTr/c2.nii", 1000);
  vg::write_nifti(data / "labelsTr/c2.nii", labels * 0.5, spaced(1, 1, 1));
  vg::write_nifti(data / "labelsTr/c3.nii", labels.slice(1, 0, 5), spaced(1, 1, 1));
  vg::write_nifti(data / "labelsTr/c4.nii", labels, shifted);
  vg::write_nifti(data / "imagesTr/c5.nii", vg::cat({image, image}), spaced(1, 1, 1));
  vg::write_nifti(data / "labelsTr/c6.nii", vg::full_like(labels, 7), spaced(1, 1, 1));
  vg::write_nifti(data / "labelsTr/c7.nii", vg::arange(labels.numel()).reshape(labels.shape()), spaced(1, 1, 1));
  vg::write_nifti(data / "imagesTr/c8.nii.gz", image, spaced(1, 1, 1));
  // dim[1], dim[2] and dim[3] of 8192 make two terabytes.
  folder.write("data/imagesTr/c9.nii", folder.read("data/imagesTr/c9.nii").replace(42, 6, std::string("\0 \0 \0 ", 6)));

  EXPECT_TRUE(is_refused({"11 problems", "imagesTr/c0.nii: has no mask", "labelsTr/c1.nii: has no image",
                          "imagesTr/c2.nii", "labelsTr/c2.nii", "c3.nii: has 16 x 14 x 5 voxels",
                          "c4.nii: lies up to 1 mm", "c5.nii: this case has 2 channels", "c6.nii: holds label 7",
                          "c7.nii: holds more than 1024", "c8.nii.gz has the same name", "imagesTr/c9.nii"}));
  EXPECT_FALSE(std::filesystem::exists(run));
}

TEST_F(Datasets, WhatIsNoDatasetIsRefused) {
  EXPECT_TRUE(is_refused({"imagesTr", "holds no scans"}));
  EXPECT_TRUE(throws([&] { find_cases(folder.path()); }, {"imagesTr", "labelsTr"}));
  add("empty.nii", {phantom(0).images, vg::zeros_like(phantom(0).labels)});
  EXPECT_TRUE(is_refused({"different labels", "hold 1"}));

  const std::pair<std::string, std::string> broken[] = {{"{\n\"labels\": {,}}", "line 2"},
                                                        {R"({"labels": {"1": "a", "1": "b"}})", "\"1\" comes twice"},
                                                        {R"({"training": [{"image": 3}]})", "training[0].image"},
                                                        {std::string(100'000, '['), "nested"},
                                                        {std::string(max_json_bytes + 1, ' '), "limit"}};
  for (const auto& [json, cause] : broken) {
    folder.write("data/dataset.json", json);
    EXPECT_TRUE(is_refused({"dataset.json", cause}));
  }
}

TEST_F(Datasets, AnEditedPlanIsCheckedAndNeverLost) {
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
                                                 {"version\": 1", "version\": 2", "newer"}};
  for (const auto& [from, to, cause] : mistakes) {
    const Path path = edit(from, to);
    EXPECT_TRUE(throws([&] { vg::plan_segmenter(data, run, {.plan = path}); }, {"plan.json", cause}));
  }
  edit("[16, 32", "[8, 24");
  EXPECT_TRUE(throws([&] { vg::train_segmenter(data, run, {.steps = 1}); }, {"plan.json", "differs"}));
  vg::train_segmenter(data, run, {.steps = 1, .plan = run / "plan.json"});
  EXPECT_TRUE(contains(folder.read("run/plan.json"), "[8, 24"));
}

TEST(Splits, FoldsAreEvenAndShareNoCase) {
  EXPECT_EQ(split_evenly(11, 0.2, 0).validation, (Places{0, 5, 10}));
  EXPECT_EQ(split_evenly(11, 0.2, 4).validation, (Places{4, 9}));
  EXPECT_EQ(split_evenly(7, 1.0 / 3, 2).validation, (Places{2, 5}));
  EXPECT_EQ(split_evenly(100, 0.3, 0).validation.size(), 30);
  EXPECT_EQ(split_evenly(3, 0, 0).training, (Places{0, 1, 2}));
  EXPECT_EQ(split_evenly(1, 0.2, 0).training, (Places{0}));
  EXPECT_TRUE(throws([] { split_evenly(11, 0.2, 5); }, {"fold 5", "0 to 4"}));
}

TEST_F(Datasets, ASplitFileNamesTheHeldOutCases) {
  add_phantoms(3);
  const auto split = [&](const std::string& json, int fold = 0) {
    return read_split(folder.write("split.json", json), find_cases(data), fold);
  };
  EXPECT_EQ(split(R"(["c1"])"), (Split{{0, 2}, {1}}));
  EXPECT_EQ(split(R"({"val": ["c2.nii.gz"]})"), (Split{{0, 1}, {2}}));
  EXPECT_EQ(split(R"([{"val": ["c0"]}, {"train": ["c0"], "val": ["c1"]}])", 1), (Split{{0}, {1}}));
  EXPECT_TRUE(throws([&] { split(R"(["c1", "c7"])"); }, {"split.json", "\"c7\""}));
  EXPECT_TRUE(throws([&] { split(R"({"train": ["c1"], "val": ["c1"]})"); }, {"\"c1\" is in both"}));
  EXPECT_TRUE(throws([&] { split(R"(["c0", "c1", "c2"])"); }, {"no case to train on"}));
}

/// The plan for ten cases that are all alike, with one structure so many millimetres thick.
Plan plan_for(Int3 size, const Spacing& spacing, double thickness, Range values = {0, 500}) {
  const Structure structure = {1,          1000, 4 * std::pow(thickness, 3), 1000, {thickness, thickness, thickness},
                               {{40, 160}}};
  const CaseSummary summary = {size, spacing, {values}, {{values.low, 300}}, {structure}};
  return make_plan({}, {.cases = std::vector(10, summary), .labels = {0, 1}});
}

TEST(Planner, SmallStructuresGetSmallerPatchesAndSkewedValuesALogarithm) {
  const Plan plan = plan_for({80, 90, 100}, {1, 1, 1}, 4, {0, 2000});
  EXPECT_EQ(plan.patch_size, Int3(32));
  EXPECT_EQ(plan.batch_size, 4);
  EXPECT_TRUE(plan.channels[0].logarithmic);
  EXPECT_FALSE(plan_for({80, 90, 100}, {1, 1, 1}, 4).channels[0].logarithmic);
}

TEST(Planner, ASmallScanIsOnePatch) {
  const Plan plan = plan_for({36, 50, 35}, {1, 1, 1}, 8);
  EXPECT_EQ(plan.patch_size, Int3(40, 56, 40));
  EXPECT_EQ(plan.widths, (vg::Shape{16, 32, 64, 128}));
  EXPECT_EQ(plan.spacing, (Spacing{1, 1, 1}));
  EXPECT_FALSE(plan.channels[0].window);
  EXPECT_TRUE(plan.classes[1].keep_largest);
  EXPECT_FALSE(plan.augmentation.mirror);
}

TEST(Planner, ThickSlicesAreLeftAloneAtFirst) {
  const Plan plan = plan_for({200, 200, 20}, {0.6, 0.6, 4}, 3);
  EXPECT_EQ(plan.axes, "RAS");
  EXPECT_EQ(plan.spacing, (Spacing{4, 0.6, 0.6}));
  EXPECT_EQ(plan.kernels[0], Int3(1, 3, 3));
  EXPECT_EQ(plan.strides[1], Int3(1, 2, 2));
  EXPECT_EQ(plan.kernels.back(), Int3(3));
}

TEST(Planner, ALargeScanIsCoarsenedAsFarAsItsStructuresAllow) {
  const Plan organ = plan_for({300, 512, 512}, {1, 0.8, 0.8}, 40, {-1024, 900});
  EXPECT_NEAR(organ.spacing[1], 3.4, 0.2);
  EXPECT_EQ(organ.spacing[0], organ.spacing[1]);
  EXPECT_NEAR(organ.channels[0].window.value_or(Range()).low, 40 - 1924 / 20.0, 0.1);
  EXPECT_EQ(plan_for({300, 512, 512}, {1, 0.8, 0.8}, 3).spacing, (Spacing{1, 0.8, 0.8}));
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

TEST_F(Datasets, MasksAreScoredByCaseAndLabel) {
  // Voxels of 2 x 5 x 10 mm are 0.1 ml. The first prediction is stored from right to left.
  const auto row = [](std::initializer_list<double> values) { return vg::tensor(values, {1, 1, 6}, DType::Int16); };
  vg::VolumeGeometry reversed = spaced(-2, 5, 10);
  reversed.sform[0][3] = reversed.qform[0][3] = 10;
  vg::write_nifti(data / "labelsTr/=a,\"b\".nii.gz", row({420, 420, 420, 0, 7, 9}), spaced(2, 5, 10));
  vg::write_nifti(data / "imagesTr/=a,\"b\".nii", row({420, 0, 0, 0, 0, 420}), reversed);
  vg::write_nifti(data / "imagesTr/stray.nii", row({0, 0, 0, 0, 0, 0}));
  const vg::MaskEvaluation evaluation = vg::evaluate_masks(data / "imagesTr", data / "labelsTr", {.ignore_label = 9});
  const std::string csv = R"(case,label,dice,predicted_ml,true_ml,hausdorff95_mm
"'=a,""b""",7,0,0,0.1,
"'=a,""b""",420,0.5,0.1,0.3,3.8
)";
  EXPECT_EQ(evaluation.to_csv(), csv);
  std::ostringstream table;
  table << evaluation;
  EXPECT_TRUE(contains(table.str(), "mean Dice 0.2500"));
  ASSERT_EQ(evaluation.problems.size(), 1);
  EXPECT_TRUE(contains(evaluation.problems[0], "stray.nii"));
}

}  // namespace
