// What a dataset or a first run says of its labels holds in every command.
#include <sstream>
#include <voxgrad/arithmetic.hpp>
#include <voxgrad/compare.hpp>
#include <voxgrad/evaluation.hpp>
#include <voxgrad/segmenter.hpp>
#include <voxgrad/segmenter_training.hpp>

#include "data/scratch_dataset.hpp"
#include "plan/plan.hpp"

namespace fs = std::filesystem;

namespace {

class Labels : public DatasetTest {
 protected:
  /// Scores one row of voxels. The prediction lies in imagesTr.
  vg::MaskEvaluation score(std::initializer_list<double> found, std::initializer_list<double> wanted,
                           double side = 10) {
    add("a.nii", {vg::tensor(found, {1, 1, 4}), vg::tensor(wanted, {1, 1, 4})}, spaced(side, side, side));
    return vg::evaluate_masks(data / "imagesTr", data / "labelsTr");
  }

  static std::string table_of(const vg::MaskEvaluation& evaluation) {
    return (std::ostringstream() << evaluation).str();
  }

  const std::string brats = R"({"labels": {"background": 0, "whole": [1, 2], "core": [2]}})";
};

TEST_F(Labels, EvaluationFollowsDatasetJson) {
  folder.write("data/dataset.json", R"({"labels": {"spot": 0, "background": 1, "ignore": 2}})");
  const vg::MaskEvaluation evaluation = score({0, 0, 1, 1}, {0, 2, 2, 1});
  EXPECT_EQ(evaluation.to_csv(),
            "case,label,dice,predicted_ml,true_ml,hausdorff95_mm,name\n\"a\",0,1,1,1,0,\"spot\"\n");
}

TEST_F(Labels, EvaluationFollowsTheRunThatPredictedTheMasks) {
  add_phantoms(2);
  vg::train_segmenter(data, run, {.steps = 1, .ignore_label = 2});
  vg::Segmenter(run).predict_files(data / "imagesTr", folder / "masks");
  for (const fs::path& masks : {folder / "masks", run / "held_out"}) {
    const vg::MaskEvaluation evaluation = vg::evaluate_masks(masks, data / "labelsTr");
    ASSERT_FALSE(evaluation.scores.empty());
    for (const vg::MaskScore& one : evaluation.scores) EXPECT_EQ(one.label, 1);
  }
}

TEST_F(Labels, RegionsAreScoredByName) {
  folder.write("data/dataset.json", brats);
  const vg::MaskEvaluation evaluation = score({0, 1, 1, 0}, {0, 1, 2, 2});
  EXPECT_EQ(evaluation.scores.at(0).name, "whole without core");
  EXPECT_EQ(evaluation.regions.at(0).dice, 0.8);
  EXPECT_TRUE(contains(evaluation.to_csv(), "\"a\",1+2,0.8,2,3,"));
  EXPECT_TRUE(contains(table_of(evaluation), "  whole\n"));
}

TEST_F(Labels, TrainingScoresRegionsAndSavesTheMasksThatItScored) {
  add_phantoms(2);
  folder.write("data/dataset.json", brats);
  const vg::SegmenterTrainingResult result = vg::train_segmenter(data, run, {.steps = 3});
  const vg::MaskEvaluation saved = vg::evaluate_masks(run / "held_out", data / "labelsTr");
  EXPECT_NEAR(saved.mean_dice(), result.mean_dice, 1e-12);
  EXPECT_NEAR(saved.regions.at(0).dice, result.regions.at(0).dice, 1e-12);
  EXPECT_TRUE(contains(folder.read("run/validation.csv"), "\"c0\",1+2,\"whole\","));
  for (const char* part : {"<td>whole</td><td>1 + 2</td>", "held_out/c0.nii"})
    EXPECT_TRUE(contains(folder.read("run/report.html"), part));
}

TEST_F(Labels, TheTableShowsTheDigitsOfMicroscopicStructures) {
  EXPECT_TRUE(contains(table_of(score({0, 1, 1, 0}, {0, 1, 1, 1}, 1e-3)), " 2e-12       3e-12"));
}

TEST_F(Labels, FineTuningKeepsTheFirstRunsSettings) {
  add_phantoms(2);
  folder.write("data/dataset.json", R"({"channel_names": ["noNorm"], "labels": {"rest": 0, "background": 1}})");
  vg::train_segmenter(data, run, {.steps = 1, .ignore_label = 2, .mirror = true});
  fs::remove(data / "dataset.json");
  vg::plan_segmenter(data, folder / "tuned", {.init = run});
  const vg::segment::Plan plan = vg::segment::read_plan(folder / "tuned/plan.json");
  EXPECT_EQ(plan.labels(), (std::vector{1, 0}));
  EXPECT_EQ(plan.classes.at(1).name, "rest");
  EXPECT_EQ(plan.channels.at(0).normalization, vg::segment::Normalization::None);
  EXPECT_TRUE(plan.augmentation.mirror);

  folder.write("data/dataset.json", R"({"labels": {"background": 0, "ball": 1, "tube": 2}})");
  vg::plan_segmenter(data, folder / "named", {.init = run});
  EXPECT_EQ(vg::segment::read_plan(folder / "named/plan.json").labels(), (std::vector{0, 1, 2}));
}

TEST_F(Labels, AStructureIsNotScoredAsAnother) {
  add_phantoms(1);
  folder.write("data/dataset.json", R"({"labels": {"background": 0, "liver": 1, "spleen": 2}})");
  vg::train_segmenter(data, run, {.steps = 1, .validation = 0});
  const fs::path mask = vg::Segmenter(run).predict_files(data / "imagesTr", folder / "masks").at(0).mask;
  const vg::Volume truth = vg::read_nifti(data / "labelsTr" / mask.filename());
  vg::write_nifti(mask, truth.data, truth.geometry);
  vg::write_nifti(data / "labelsTr" / mask.filename(), vg::where(truth.data == 2, 1, truth.data * 0), truth.geometry);
  folder.write("data/dataset.json", R"({"labels": {"background": 0, "spleen": 1}})");
  EXPECT_EQ(vg::evaluate_masks(folder / "masks", data / "labelsTr").mean_dice(), 1);
}

TEST_F(Labels, AMaskIsKnownByItsVoxelsAndHeldOutMasksArePredictedAnew) {
  add_phantoms(2);
  vg::train_segmenter(data, run, {.steps = 1, .validation = 0.5});
  const vg::Segmenter segmenter(run);
  EXPECT_TRUE(contains(segmenter.predict_files(data / "labelsTr", folder / "masks").at(0).problem, "is a mask"));
  for (const vg::PredictedFile& file : segmenter.predict_files(data / "imagesTr", run / "held_out")) {
    EXPECT_EQ(file.structures.size(), 2);
  }
}

}  // namespace
