// Masks for files and folders: their names, where they may be written, and what the user is told.
#include <algorithm>
#include <voxgrad/arithmetic.hpp>
#include <voxgrad/evaluation.hpp>
#include <voxgrad/rearrange.hpp>
#include <voxgrad/segmenter.hpp>
#include <voxgrad/segmenter_training.hpp>

#include "data/scratch_dataset.hpp"
#include "support/log_capture.hpp"
#include "support/machine.hpp"

namespace fs = std::filesystem;

namespace {

class Predictions : public DatasetTest {
 protected:
  vg::Segmenter train() {
    vg::train_segmenter(data, run, {.steps = 1, .validation = 0});
    return vg::Segmenter(run);
  }
};

TEST_F(Predictions, OneBadScanDoesNotStopAFolder) {
  const auto [image, labels] = phantom(0);
  add("a.nii", {vg::cat({image, image}), labels});
  train();
  const fs::path scans = folder / "scans";
  fs::create_directory(scans);
  for (const char* name : {"b_0000.nii", "b_0001.nii.gz", "lone_0000.nii", "thin.nii"})
    vg::write_nifti(scans / name, image);
  vg::write_nifti(scans / "z_0007.nii", vg::cat({image, image}));
  folder.write("scans/a.nii.gz", "not a scan");

  const vg::Segmenter segmenter(run);
  const std::vector<vg::PredictedFile> files = segmenter.predict_files(scans, folder / "masks");
  ASSERT_EQ(files.size(), 5);
  EXPECT_TRUE(contains(files[0].problem, "a.nii.gz"));
  EXPECT_EQ(files[1].mask, folder / "masks/b.nii");
  EXPECT_TRUE(contains(files[2].problem, "no lone_0001"));
  EXPECT_TRUE(contains(files[3].problem, "thin.nii: has 1 channels, but the model takes 2"));
  EXPECT_EQ(files[4].mask, folder / "masks/z_0007.nii");
  EXPECT_TRUE(throws([&] { segmenter.predict_files(scans, scans / "."); }, {"masks would replace"}));
}

TEST_F(Predictions, NeverReplaceADatasetsOwnFiles) {
  add_phantoms(1);
  const vg::Segmenter segmenter = train();
  const std::string drawn = folder.read("data/labelsTr/c0.nii");
  for (const char* name : {"new", "links", "listed/drawn"}) fs::create_directories(folder / name);
  fs::copy(data / "imagesTr/c0.nii", folder / "new");
  fs::create_directory_symlink(data / "labelsTr", folder / "alias");
  fs::copy(data / "labelsTr/c0.nii", folder / "listed/drawn");
  folder.write("listed/dataset.json", R"({"training": [{"image": "../new/c0.nii", "label": "drawn/c0.nii"}]})");
  for (const char* out : {"data/labelsTr", "data/labelsTr/", "data/imagesTr", "alias", "listed/drawn"}) {
    EXPECT_TRUE(throws([&] { segmenter.predict_files(folder / "new", folder / out); }, {"dataset's own"})) << out;
  }
  fs::create_symlink(data / "labelsTr/c0.nii", folder / "links/c0.nii");
  EXPECT_TRUE(contains(segmenter.predict_files(folder / "new", folder / "links").at(0).problem, "not replaced"));
  EXPECT_EQ(folder.read("data/labelsTr/c0.nii"), drawn);
  // Earlier predictions may be replaced, even inside the dataset's folder.
  for (int turn = 0; turn < 2; ++turn)
    EXPECT_EQ(segmenter.predict_files(folder / "new", data / "masks")[0].problem, "");
}

TEST_F(Predictions, NeedOnlyThreeFilesThatNameNoCase) {
  add("Anna_1961.nii", phantom(0));
  const vg::Prediction own = train().predict_with_probabilities(data / "imagesTr/Anna_1961.nii");
  fs::create_directory(folder / "given");
  for (const std::string name : {"plan.json", "model.json", "weights.safetensors"}) {
    fs::copy(run / name, folder / "given");
    EXPECT_FALSE(contains(folder.read("given/" + name), "Anna") ||
                 contains(folder.read("given/" + name), folder.path()));
  }
  const vg::Prediction given =
      vg::Segmenter(folder / "given").predict_with_probabilities(data / "imagesTr/Anna_1961.nii");
  EXPECT_TRUE(is_identical(given.mask.data, own.mask.data));
  EXPECT_EQ(given.doubt, own.doubt);
}

TEST_F(Predictions, WhatIsNotPredictedIsNamed) {
  add_phantoms(1);
  const vg::Segmenter segmenter = train();
  fs::create_directory(data / "imagesTr/more");
  for (const char* name : {"b.nrrd", "c.MHA", "d.xyz", "c0.json"})
    folder.write(std::string("data/imagesTr/") + name, "?");
  const LogCapture log;
  const std::vector<vg::PredictedFile> files = segmenter.predict_files(data / "imagesTr", folder / "masks");
  ASSERT_EQ(files.size(), 3);
  EXPECT_TRUE(contains(files[0].problem, "b.nrrd: is in the NRRD format"));
  EXPECT_TRUE(contains(files[1].problem, "MetaImage"));
  EXPECT_TRUE(contains(files[1].problem, "libinsighttoolkit5-dev"));
  EXPECT_TRUE(contains(log.text(), ": d.xyz, more\n"));
}

TEST_F(Predictions, WhatTrainingAcceptsIsPredictedAndScored) {
  for (const char* name : {"hand4_0000.nii.gz", "a.nii", "a_0000.nii", "M\xFCller.nii"}) add(name, phantom(0));
  vg::VolumeGeometry one_time_point = spaced(1, 1, 1);
  one_time_point.nifti_axes = 4;
  add("series.nii", phantom(1), one_time_point);
  const vg::Segmenter segmenter = train();
  segmenter.predict_files(data / "imagesTr", folder / "masks");
  EXPECT_TRUE(fs::exists(folder / "masks/hand4.nii.gz"));
  EXPECT_EQ(vg::read_nifti_header(folder / "masks/series.nii").geometry.nifti_axes, 4);
  const vg::MaskEvaluation evaluation = vg::evaluate_masks(folder / "masks", data / "labelsTr");
  EXPECT_EQ(evaluation.scores.size(), 10);
  EXPECT_TRUE(evaluation.problems.empty() && evaluation.unpredicted.empty());
}

TEST_F(Predictions, FilesThatDatasetJsonPairsStayPaired) {
  for (const char* name : {"t1.nii", "t2.nii"}) vg::write_nifti(data / "imagesTr" / name, phantom(0).images);
  vg::write_nifti(data / "labelsTr/drawn.nii", phantom(0).labels);
  folder.write("data/dataset.json",
               R"({"training": [{"image": ["imagesTr/t1.nii", "imagesTr/t2.nii"], "label": "labelsTr/drawn.nii"}]})");
  ASSERT_EQ(train().predict_files(data / "imagesTr", folder / "masks").size(), 1);
  EXPECT_EQ(vg::evaluate_masks(folder / "masks", data / "labelsTr").scores.size(), 2);
}

TEST_F(Predictions, AScanUnlikeTheTrainingDataGetsAWarning) {
  const auto hounsfield = [](int number) { return phantom(number).images * 700 - 700; };
  for (int i = 0; i < 2; ++i) add(std::to_string(i) + ".nii", {hounsfield(i), phantom(i).labels});
  const vg::Segmenter segmenter = train();
  const auto warnings = [&](const vg::Tensor& image, const vg::VolumeGeometry& geometry) {
    const LogCapture log;
    segmenter.predict(image, geometry);
    return log.text();
  };
  EXPECT_EQ(warnings(hounsfield(5), spaced(1.3, 1.3, 2)), "");
  EXPECT_TRUE(contains(warnings(hounsfield(5) + 1100, spaced(1, 1, 1)), "unlike the training data: the intensities"));
  EXPECT_TRUE(contains(warnings(hounsfield(5) / 1000, spaced(1, 1, 1)), "intensities"));
  EXPECT_TRUE(contains(warnings(hounsfield(5), spaced(0.1, 0.1, 0.1)), "unlike the training data: its spacing"));
  EXPECT_TRUE(contains(warnings(hounsfield(5), spaced(1, 1, 10)), "spacing"));
}

TEST_F(Predictions, ReportTheirProgressThroughTheWindowsAndTheChoiceOfClasses) {
  add_phantoms(1);
  train();
  std::vector<double> fractions;
  const auto note = [&](const std::string& /*task*/, double fraction) { fractions.push_back(fraction); };
  // One window covers this scan, so nearly all the work is in bringing its answer to the fine voxels.
  const vg::Segmenter segmenter(run, {.on_task_progress = note});
  with_threads(1, [&] { segmenter.predict(vg::zeros({96, 112, 128}), spaced(0.125, 0.125, 0.125)); });
  EXPECT_EQ(fractions.front(), 0);
  EXPECT_EQ(fractions.back(), 1);
  for (std::size_t i = 1; i < fractions.size(); ++i) EXPECT_NEAR(fractions[i] - fractions[i - 1], 0.15, 0.15);
}

}  // namespace
