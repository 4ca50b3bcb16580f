// Probabilities, and what is built on them: mirroring, ensembles and the table of doubt.
#include <cmath>
#include <voxgrad/voxgrad.hpp>

#include "data/scratch_dataset.hpp"
#include "predict/doubt.hpp"
#include "support/log_capture.hpp"
#include "support/machine.hpp"

using vg::Tensor;
namespace fs = std::filesystem;

namespace {

/// `run` is the stored run of version 1, which has been trained on phantoms.
class Ensembles : public DatasetTest {
 protected:
  Ensembles() { fs::copy(VOXGRAD_SOURCE_DIR "/tests/voxseg/version1", folder.path(), fs::copy_options::recursive); }

  /// A copy of the run, with one piece of its plan's text replaced.
  fs::path variant(const std::string& name, const std::string& from, const std::string& to) {
    fs::copy(run, folder / name);
    std::string plan = folder.read("run/plan.json");
    folder.write(name + "/plan.json", plan.replace(plan.find(from), from.size(), to));
    return folder / name;
  }

  Tensor probabilities(const vg::Segmenter& segmenter) const {
    return segmenter.predict_with_probabilities(image, geometry).probabilities.data;
  }

  Tensor image = phantom(7, {9, 15, 13}).images;
  /// x runs to the head, y to the left and z to the front, and none has the plan's spacing.
  vg::VolumeGeometry geometry =
      vg::VolumeGeometry::from_affine({{{0, -0.75, 0, 5}, {0, 0, 1.5, 6}, {1.25, 0, 0, 7}, {0, 0, 0, 1}}});
};

TEST_F(Ensembles, ProbabilitiesLieOnTheScansGridAndGiveItsMask) {
  const vg::Segmenter segmenter(variant("relabelled", R"("label": 2)", R"("label": 40)"));
  const vg::Prediction found = segmenter.predict_with_probabilities(image, geometry);
  EXPECT_EQ(segmenter.class_labels(), (std::vector{0, 1, 40}));
  EXPECT_TRUE(is_close(vg::sum(found.probabilities.data, 0), vg::ones({9, 15, 13})));
  const Tensor classes = vg::argmax(found.probabilities.data, 0).unsqueeze(0);
  EXPECT_EQ(vg::where(classes == 2, 40, classes).to_vector<int>(), found.mask.data.to_vector<int>());
  EXPECT_TRUE(is_identical(found.mask.data, segmenter.predict(image, geometry).data));
  EXPECT_NEAR(found.structures.at(1).ml, vg::sum(classes == 2).item() * 0.75 * 1.5 * 1.25 / 1000, 1e-9);
  with_threads(3, [&] { EXPECT_EQ(segmenter.predict_with_probabilities(image, geometry).doubt, found.doubt); });

  vg::write_nifti(folder / "a.nii", image, geometry);
  EXPECT_EQ(segmenter.predict_files(folder / "a.nii", folder / "masks").at(0).doubt, found.doubt);
  const auto files = segmenter.predict_files(folder / "a.nii", folder / "masks", {}, {.probabilities = true});
  ASSERT_EQ(files.at(0).probabilities, folder / "masks/probabilities/a.nii.gz");
  const vg::Volume stored = vg::read_nifti(files[0].probabilities);
  EXPECT_TRUE(is_identical(stored.data, found.probabilities.data));
  EXPECT_EQ(stored.geometry.affine(), geometry.affine());
}

TEST_F(Ensembles, MirroringTreatsAScanAndItsMirrorImageAlike) {
  const LogCapture log;
  const vg::Segmenter mirroring(run, {.mirror = true});
  EXPECT_TRUE(contains(log.text(), "was not trained on mirror images"));
  geometry = spaced(1, 1, 1);
  image = phantom(7, {8, 10, 12}).images;
  const Tensor plain = probabilities(vg::Segmenter(run));
  const Tensor averaged = probabilities(mirroring);
  image = vg::flip(image, {1, 3});
  EXPECT_TRUE(is_close(vg::flip(probabilities(mirroring), {1, 3}), averaged));
  EXPECT_FALSE(is_close(vg::flip(probabilities(vg::Segmenter(run)), {1, 3}), plain));
}

TEST_F(Ensembles, AverageTheProbabilitiesOfRunsOfAnyPlans) {
  const fs::path sibling = folder / "sibling";
  vg::train_segmenter(data, sibling, {.steps = 2, .plan = run / "plan.json"});
  const fs::path turned = variant("turned", R"("SAR")", R"("RSA")");
  const fs::path coarse = variant("coarse", "[1, 1, 1]", "[1, 2, 1.5]");
  for (const std::vector<fs::path>& runs : {std::vector{run, sibling}, {turned, run, coarse, sibling}}) {
    Tensor mean = vg::zeros({3, 9, 15, 13});
    for (const fs::path& one : runs) mean = mean + probabilities(vg::Segmenter(one)) / std::ssize(runs);
    EXPECT_TRUE(is_close(probabilities(vg::Segmenter::ensemble(runs)), mean));
  }
  const fs::path other = variant("other", R"("label": 2)", R"("label": 3)");
  EXPECT_TRUE(throws([&] { vg::Segmenter::ensemble({run, other}); }, {"other", "[0, 1, 3]", "cannot be averaged"}));
  EXPECT_TRUE(throws([&] { vg::Segmenter::ensemble({}); }, {"at least one run"}));
}

TEST_F(Ensembles, RunsOfOtherStructuresOrModalitiesAreNotAveraged) {
  const auto refuses = [](const fs::path& a, const fs::path& b, const std::string& cause) {
    return throws([&] { vg::Segmenter::ensemble({a, b}); }, {cause, "cannot be averaged"});
  };
  EXPECT_TRUE(refuses(variant("liver", "label 1", "liver"), variant("kidney", "label 1", "kidney"), "\"kidney\""));
  EXPECT_TRUE(refuses(run, variant("pet", R"("name": "0")", R"("name": "PET")"), "channel \"PET\""));
  fs::remove_all(data / "imagesTr");
  fs::remove_all(data / "labelsTr");
  for (const char* part : {"imagesTr", "labelsTr"}) fs::create_directory(data / part);
  for (const int side : {1, 3}) {
    add("a.nii", phantom(0), spaced(side, side, side));
    vg::train_segmenter(data, folder / std::to_string(side), {.steps = 1, .validation = 0});
  }
  EXPECT_TRUE(refuses(folder / "1", folder / "3", "ml of label 1"));
}

TEST_F(Ensembles, DamagedWeightsAreRefused) {
  vg::StateDict weights = vg::load_safetensors(run / "weights.safetensors");
  weights.at("encoder.0.norm1.weight").fill_(NAN);
  vg::save_safetensors(run / "weights.safetensors", weights);
  EXPECT_TRUE(throws([&] { vg::Segmenter{run}; }, {"weights.safetensors", "encoder.0.norm1.weight holds nan"}));
  weights.at("encoder.0.norm1.weight").fill_(1);
  weights.at("head.weight").fill_(3e38);
  vg::save_safetensors(run / "weights.safetensors", weights);
  EXPECT_TRUE(throws([&] { vg::Segmenter{run}; }, {"head.weight holds 3e+38"}));
}

TEST(Doubt, IsOneMinusTheDiceThatTheProbabilitiesAndTheVolumeLeadToExpect) {
  const Tensor tumour = vg::tensor({0.9, 0.7, 0.2, 0.01}, {1, 1, 4});
  const Tensor cyst = vg::tensor({0.0, 0.0, 0.1, 0.0}, {1, 1, 4});
  const auto map = vg::segment::decide_classes(vg::stack({1 - tumour - cyst, tumour, cyst}, 0), false);
  const auto assess = [&](const std::vector<vg::segment::Range>& usual_ml) {
    return assess_structures(map, {{0}, {1}, {2}}, /*voxel_ml=*/0.5, {.volumes = usual_ml});
  };
  const double expected = 2 * 1.6 / (2 + 1.8);
  EXPECT_EQ(assess({}).at(0).ml, 1);
  EXPECT_NEAR(assess({{0.5, 2}, {0, 9}}).at(0).doubt, 1 - expected, 1e-6);
  EXPECT_NEAR(assess({{3, 4}, {0, 9}}).at(0).doubt, 1 - expected * 2 * 1 / (1 + 3), 1e-6);
  // The cyst was not found. That is no surprise if some training case had none.
  EXPECT_NEAR(assess({{0.5, 2}, {0, 9}}).at(1).doubt, 0.2, 1e-6);
  EXPECT_EQ(assess({{0.5, 2}, {1, 9}}).at(1).doubt, 1);
}

TEST_F(Ensembles, TheTableRanksAFoldersMasksAndKeepsItsEarlierRows) {
  const vg::Segmenter segmenter(variant("named", "label 1", "=ball, large"));
  const auto table_after = [&](const std::string& name, const Tensor& scan) {
    vg::write_nifti(folder / name, scan, spaced(1, 1, 1));
    segmenter.predict_files(folder / name, folder / "masks", {}, {.doubt_table = true});
    return folder.read("masks/doubt.csv");
  };
  table_after("clean.nii", image);
  const std::string table = table_after("void.nii", vg::zeros_like(image));
  EXPECT_TRUE(table.starts_with("mask,doubt,\"'=ball, large ml\",\"label 2 ml\"\n\"void.nii\",")) << table;
  EXPECT_TRUE(contains(table, "\n\"clean.nii\",0."));
  EXPECT_EQ(table_after("clean.nii", image), table);
  fs::remove(folder / "masks/void.nii");
  EXPECT_FALSE(contains(table_after("clean.nii", image), "void"));

  // What a user has added is not overwritten.
  for (const std::string& edited :
       {std::string("mask,doubt,checked by\n"), table + "\"clean.nii\",0.1000,1,1,fine\n",
        table + "\"clean.nii\",\"fine\",0.1000,1,1\n", table + "\"clean.nii\",0.1000,1,1,5\n",
        std::string("mask,doubt,\"checked by\",\"ball ml\"\n")}) {
    folder.write("masks/doubt.csv", edited);
    EXPECT_TRUE(throws([&] { table_after("clean.nii", image); }, {"doubt.csv", "would be replaced"}));
    EXPECT_EQ(folder.read("masks/doubt.csv"), edited);
  }
}

TEST_F(Ensembles, TheTableHasTheRowsOfAnInterruptedCallInUtf8) {
  const vg::Segmenter segmenter(run);
  vg::write_nifti(folder / "M\xFCller \"a\".nii", image, geometry);
  const auto interrupt = [](const vg::PredictedFile&) { throw vg::Error("interrupted"); };
  EXPECT_TRUE(throws(
      [&] {
        segmenter.predict_files(folder / "M\xFCller \"a\".nii", folder / "masks", interrupt, {.doubt_table = true});
      },
      {"interrupted"}));
  segmenter.predict_files(data / "imagesTr", folder / "masks", {}, {.doubt_table = true});
  EXPECT_TRUE(contains(folder.read("masks/doubt.csv"), R"("M\xFCller ""a"".nii",)"));
}

class Folds : public DatasetTest {
 protected:
  Folds() { add_phantoms(4); }
  std::string weights(const std::string& name) const { return folder.read(name + "/weights.safetensors"); }
};

TEST_F(Folds, AreOrdinaryRunsWithOneReportAndPredictTogether) {
  const vg::SegmenterTrainingResult result = vg::train_segmenter(data, run, {.steps = 2, .folds = 2});
  EXPECT_EQ(result.steps, 4);
  EXPECT_EQ(result.scored_cases, 4);
  EXPECT_NEAR(result.mean_dice, (result.fold_dice.at(0) + result.fold_dice.at(1)) / 2, 1e-9);
  EXPECT_EQ(vg::train_segmenter(data, folder / "alone", {.steps = 2, .validation = 0.5, .fold = 1}).mean_dice,
            result.fold_dice[1]);
  EXPECT_TRUE(weights("alone") == weights("run/fold_1"));
  EXPECT_TRUE(contains(folder.read("run/report.html"), "Dice by fold"));
  EXPECT_TRUE(contains(folder.read("run/validation.csv"), ",1\n\"c3\",1,"));

  const auto predicted = [&](const vg::Segmenter& segmenter) {
    return segmenter.predict_with_probabilities(data / "imagesTr/c0.nii").probabilities.data;
  };
  EXPECT_TRUE(is_identical(predicted(vg::Segmenter(run)),
                           predicted(vg::Segmenter::ensemble({run / "fold_0", run / "fold_1"}))));
  EXPECT_TRUE(throws([&] { vg::train_segmenter(data, run, {.steps = 2}); }, {"holds a cross-validation already"}));
  EXPECT_TRUE(throws([&] { vg::train_segmenter(data, folder / "tuned", {.init = run}); }, {"fold_0"}));
}

TEST_F(Folds, ResumeToTheSameBitsWithTheCasesThatTheyStartedWith) {
  vg::train_segmenter(data, folder / "unbroken", {.steps = 2, .folds = 2});
  bool stop = false;
  const auto note = [&](const vg::TrainingProgress& progress) { stop = progress.fold == 0; };
  EXPECT_FALSE(
      vg::train_segmenter(data, run, {.steps = 2, .on_progress = note, .should_stop = [&] { return stop; }, .folds = 2})
          .finished);
  EXPECT_TRUE(throws([&] { vg::Segmenter{run}; }, {"fold_1", "no weights yet"}));
  add("added.nii", phantom(9));
  EXPECT_TRUE(
      throws([&] { vg::train_segmenter(data, run, {.resume = true, .folds = 3}); }, {"another number of folds"}));
  EXPECT_EQ(vg::train_segmenter(data, run, {.resume = true}).scored_cases, 4);
  for (const std::string fold : {"/fold_0", "/fold_1"})
    EXPECT_TRUE(weights("run" + fold) == weights("unbroken" + fold));
}

TEST_F(Folds, KeepANewLengthThroughAnotherStop) {
  vg::train_segmenter(data, run, {.steps = 1, .folds = 2});
  bool stop = false;
  const auto note = [&](const vg::TrainingProgress&) { stop = true; };
  vg::train_segmenter(data, run,
                      {.steps = 3, .resume = true, .on_progress = note, .should_stop = [&] { return stop; }});
  EXPECT_EQ(vg::train_segmenter(data, run, {.resume = true}).steps, 6);
}

TEST_F(Folds, ComeFromASplitFileOrAreRefusedBeforeAnythingIsWritten) {
  const fs::path split = folder.write("split.json", R"([{"val": ["c0", "c1", "c2"]}, {"val": ["c3"]}])");
  EXPECT_TRUE(throws([&] { vg::train_segmenter(data, run, {.split = split, .folds = 3}); }, {"folds 0 to 1"}));
  EXPECT_TRUE(throws([&] { vg::train_segmenter(data, run, {.folds = 5}); }, {"5 folds", "there are 4"}));
  EXPECT_TRUE(throws([&] { vg::train_segmenter(data, run, {.fold = 1, .folds = 2}); }, {"every fold in turn"}));
  EXPECT_FALSE(fs::exists(run));
  vg::train_segmenter(data, run, {.steps = 1, .split = split, .folds = 2});
  EXPECT_TRUE(contains(folder.read("run/validation.csv"), ",0\n\"c3\",1,"));
}

}  // namespace
