// Whole runs on tiny scans. cli.sh does the same through the program.
#include <atomic>
#include <cmath>
#include <thread>
#include <voxgrad/voxgrad.hpp>

#include "data/scratch_dataset.hpp"
#include "support/log_capture.hpp"
#include "support/machine.hpp"
#include "train/step/muon.hpp"
#include "train/step/schedule.hpp"
#include "train/step/supervision.hpp"

using vg::DType;
using vg::Tensor;
namespace fs = std::filesystem;

namespace {

class Runs : public DatasetTest {
 protected:
  /// The weights after a few steps, as bytes.
  std::string weights_after(const std::string& name, vg::SegmenterTrainingOptions options = {}) {
    options.steps = 6;
    vg::train_segmenter(data, folder / name, options);
    return folder.read(name + "/weights.safetensors");
  }

  /// `run` is a stored one, and `stored` is what it predicted for the first phantom when it was made.
  void expect_stored_mask(const fs::path& stored) const {
    const Tensor mask = vg::Segmenter(run).predict(data / "imagesTr/phantom_000.nii.gz").data;
    // Another processor may round a few close calls the other way.
    EXPECT_GT(vg::mean_dice(mask, vg::read_nifti(stored, DType::UInt8).data, 3), 0.98);
  }
};

TEST_F(Runs, LearnsAndPredictsTheDatasetsOwnLabelsInPlace) {
  // Brightness tells the classes apart, so that a few steps are enough.
  const auto make_case = [](int number, vg::Int3 size) {
    const auto [image, classes] = phantom(number, size);
    return vg::LabeledBatch{image + vg::where(classes == 2, -3.0, 1.0 * classes),
                            vg::where(classes == 2, 500, classes * 205)};
  };
  for (int i = 0; i < 5; ++i) add(std::to_string(i) + ".nii", make_case(i, {12, 14, 16}));
  const vg::SegmenterTrainingResult result = vg::train_segmenter(data, run, {.steps = 100});
  EXPECT_EQ(result.scored_cases, 1);
  EXPECT_GT(result.mean_dice, 0.9);
  EXPECT_EQ(result.classes.at(1).label, 500);

  // Smaller than the patch along one axis and larger along another, with a sheared sform that is not its qform.
  const vg::LabeledBatch item = make_case(9, {9, 23, 16});
  vg::VolumeGeometry geometry = spaced(1, 1, 1);
  geometry.sform = {{{-1, 0.0625, 0, 30}, {0, 1, 0, -4}, {0, 0, 1, 2}, {0, 0, 0, 1}}};
  geometry.qform_code = 1;
  geometry.sform_code = 4;
  vg::write_nifti(folder / "new_0000.nii.gz", item.images, geometry);
  const vg::Segmenter segmenter(run);
  EXPECT_EQ(segmenter.predict_files(folder / "new_0000.nii.gz", folder / "masks").at(0).problem, "");
  const vg::Volume mask = vg::read_nifti(folder / "masks/new.nii.gz", DType::Int32);
  EXPECT_EQ(mask.geometry.sform, geometry.sform);
  EXPECT_EQ(mask.geometry.qform, geometry.qform);
  EXPECT_EQ(mask.geometry.sform_code, 4);
  EXPECT_EQ(mask.geometry.qform_code, 1);
  EXPECT_GT(vg::mean_dice(mask.data, item.labels, 501), 0.85);

  // The same from memory, on two threads at once, and at half the spacing.
  const Tensor before = item.images.clone();
  const auto from_memory = [&] {
    EXPECT_TRUE(is_identical(segmenter.predict(item.images.squeeze(0), geometry).data.to(DType::Int32), mask.data));
  };
  std::thread other(from_memory);
  from_memory();
  other.join();
  EXPECT_TRUE(is_identical(item.images, before));
  const auto doubled = [](const Tensor& x) { return vg::flatten(vg::stack({x, x}, -1), -2); };
  EXPECT_GT(vg::mean_dice(segmenter.predict(doubled(item.images), spaced(0.5, 1, 1)).data, doubled(item.labels), 501),
            0.8);
}

TEST_F(Runs, StepsGiveTheSameBitsOnAnyThreadsAndAfterAStop) {
  add_phantoms(3);
  const std::string unbroken = weights_after("unbroken");
  with_threads(3, [&] { EXPECT_TRUE(weights_after("threads") == unbroken); });
  EXPECT_FALSE(weights_after("seeded", {.seed = 1}) == unbroken);

  std::int64_t done = 0;
  EXPECT_FALSE(weights_after("run", {.on_progress = [&](const vg::TrainingProgress& progress) { done = progress.step; },
                                     .should_stop = [&] { return done == 4; }}) == unbroken);
  EXPECT_TRUE(throws([&] { weights_after("run"); }, {"holds a run already"}));
  EXPECT_TRUE(throws([&] { weights_after("run", {.seed = 1, .resume = true}); }, {"another seed"}));
  EXPECT_TRUE(throws([&] { weights_after("run", {.fold = 1, .resume = true}); }, {"another split"}));
  EXPECT_TRUE(throws([&] { weights_after("run", {.mirror = true, .resume = true}); }, {"another plan"}));
  EXPECT_EQ(vg::train_segmenter(data, run, {.resume = true}).steps, 6);
  EXPECT_TRUE(folder.read("run/weights.safetensors") == unbroken);
  EXPECT_FALSE(fs::exists(run / "voxseg-cache"));
}

TEST_F(Runs, HowFilesAreStoredChangesNoBit) {
  add_phantoms(3);
  const std::string clean = weights_after("clean");
  for (const char* part : {"imagesTr", "labelsTr"}) {
    for (const char* file : {"c1.nii", "c2.nii"}) fs::remove(data / part / file);
  }
  // x and z exchanged; then an image with y reversed, whose mask is not.
  const auto [image1, labels1] = phantom(1);
  add("c1 é.nii.gz", {image1.transpose(1, 3).to(DType::Float64), labels1.transpose(1, 3).to(DType::Float32)},
      vg::VolumeGeometry::from_affine({{{0, 0, 1, 0}, {0, 1, 0, 0}, {1, 0, 0, 0}, {0, 0, 0, 1}}}));
  const auto [image2, labels2] = phantom(2);
  vg::write_nifti(data / "imagesTr/c2_0000.hdr", vg::flip(image2, 2),
                  vg::VolumeGeometry::from_affine({{{1, 0, 0, 0}, {0, -1, 0, 13}, {0, 0, 1, 0}, {0, 0, 0, 1}}}));
  vg::write_nifti(data / "labelsTr/c2.nii", labels2.to(DType::UInt8), spaced(1, 1, 1));
  EXPECT_TRUE(weights_after("mixed") == clean);
}

TEST_F(Runs, NanVoxelsAreReplacedWithAWarningAndIgnoredOnesAreNoClass) {
  auto [image, labels] = phantom(0);
  image.data<float>()[5] = NAN;
  labels.slice(1, 0, 6).fill_(255);
  add("holey.nii", {image, labels});
  const LogCapture log;
  EXPECT_EQ(vg::train_segmenter(data, run, {.steps = 3, .validation = 0, .ignore_label = 255}).scored_cases, 0);
  EXPECT_TRUE(contains(log.text(), "holey.nii: 1 voxels are NaN"));
  const vg::Segmenter segmenter(run);
  EXPECT_FALSE(segmenter.label_names().contains(255));
  const LogCapture second;
  EXPECT_EQ(segmenter.predict(data / "imagesTr/holey.nii").data.dtype(), DType::UInt8);
  EXPECT_TRUE(contains(second.text(), "holey.nii: 1 voxels are NaN"));
}

TEST_F(Runs, NamesStayTextInTheReportAndInCsv) {
  add("<b>bold.nii", phantom(0));
  add("b\xE9.nii", phantom(1));
  folder.write("data/dataset.json", R"({"labels": {"0": "none", "1": "<script>", "2": "=1+1,\"x\""}})");
  weights_after("run");
  const std::string report = folder.read("run/report.html");
  for (const char* tag : {"<script", "<b>bold"}) EXPECT_FALSE(contains(report, tag));
  for (const char* part : {"&lt;script&gt;", "Worst: &lt;b&gt;bold", "base64,iVBORw0KGgo"})
    EXPECT_TRUE(contains(report, part));
  const std::string fields = R"(,2,"'=1+1,""x""",)";
  EXPECT_TRUE(contains(folder.read("run/validation.csv"), fields));
  EXPECT_TRUE(vg::train_segmenter(data, run, {.resume = true}).finished);  // the name that is not UTF-8 is found again
}

TEST(Schedule, FitsTheTimeEvenIfTheMachineSlowsDown) {
  const vg::segment::RunSettings settings = {.minutes = 2};
  vg::segment::Schedule schedule(settings, {.seconds = 3, .steps = 20}, 10, 0, 120);
  double now = 10;
  double fraction = 0;
  for (int step = 1; fraction < 1; ++step) {
    now += now < 50 ? 0.1 : 0.3;
    const double next = schedule.advance(step, now);
    EXPECT_GT(next, fraction);
    EXPECT_LT(next, fraction + 0.01);
    fraction = next;
  }
  EXPECT_NEAR(now + 3 + 20 * 0.3, vg::segment::deadline(settings), 1);
  EXPECT_LT(vg::segment::deadline(settings), 120);
}

TEST(Schedule, OnePauseDoesNotEndARun) {
  vg::segment::Schedule schedule({.minutes = 1}, {.steps = 20}, 0, 0, 60);
  schedule.advance(1, 0.1);
  EXPECT_LT(schedule.advance(2, 30), 0.6);
}

TEST_F(Runs, ATimeLimitThatLoadingUsesUpIsRefused) {
  add_phantoms(2);
  EXPECT_TRUE(throws([&] { vg::train_segmenter(data, run, {.minutes = 1e-9}); }, {"could not be loaded", "minutes"}));
  EXPECT_TRUE(throws([&] { vg::train_segmenter(data, run, {.minutes = NAN}); }, {"minutes above 0"}));
  weights_after("run");
  // A finished run has no schedule left, however long it is given.
  EXPECT_EQ(vg::train_segmenter(data, run, {.minutes = 600, .resume = true}).steps, 6);
}

TEST_F(Runs, AVersion1FolderStillPredictsAndResumes) {
  fs::copy(VOXGRAD_SOURCE_DIR "/tests/voxseg/version1", folder.path(), fs::copy_options::recursive);
  expect_stored_mask(folder / "phantom_000.nii.gz");
  EXPECT_EQ(vg::train_segmenter(data, run, {.steps = 302, .resume = true}).steps, 302);
  EXPECT_TRUE(contains(folder.read("run/plan.json"), R"("format_version": 1)"));
  EXPECT_FALSE(contains(folder.read("run/checkpoint.safetensors"), "muon"));

  folder.write("run/run.json", R"({"format_version": 4})");
  EXPECT_TRUE(throws([&] { vg::Segmenter{run}; }, {"run.json", "newer"}));
}

TEST_F(Runs, AVersion2FolderStillPredictsAndResumes) {
  // It is a cross-validation of two folds, which were fine-tuned from a small run on the dataset of version 1.
  fs::copy(VOXGRAD_SOURCE_DIR "/tests/voxseg/version1/data", data, fs::copy_options::recursive);
  fs::copy(VOXGRAD_SOURCE_DIR "/tests/voxseg/version2", folder.path(), fs::copy_options::recursive);
  expect_stored_mask(folder / "phantom_000.nii.gz");
  const std::string plan = folder.read("run/fold_1/plan.json");
  EXPECT_EQ(vg::train_segmenter(data, run, {.steps = 52, .resume = true}).steps, 2 * 52);
  EXPECT_EQ(folder.read("run/fold_1/plan.json"), plan);
}

TEST_F(Runs, AVersion3FolderStillPredictsAndResumes) {
  // It was fine-tuned from a fold of version 2, with a region and an ignored label.
  fs::copy(VOXGRAD_SOURCE_DIR "/tests/voxseg/version1/data", data, fs::copy_options::recursive);
  fs::copy(VOXGRAD_SOURCE_DIR "/tests/voxseg/version3", folder.path(), fs::copy_options::recursive);
  expect_stored_mask(run / "held_out/phantom_000.nii.gz");
  const std::string notes = folder.read("run/model.json");
  const vg::SegmenterTrainingResult result = vg::train_segmenter(data, run, {.steps = 52, .resume = true});
  EXPECT_EQ(result.steps, 52);
  EXPECT_EQ(result.regions.at(0).name, "either");
  EXPECT_EQ(folder.read("run/model.json"), notes);
}

TEST(Supervision, AddsEachCoarserStageAtHalfTheWeightOfTheOneAbove) {
  vg::segment::Plan plan = {.channels = {{}}, .classes = {{0}, {1}}, .widths = {2, 2, 2, 2}};
  vg::UNet3d net(plan.network());
  const Tensor images = vg::randn({1, 1, 8, 8, 16});
  const Tensor labels = vg::ones({1, 8, 8, 16}, DType::Int32);
  const Tensor logits = net(images);
  const double own = (vg::cross_entropy(logits, labels) + vg::dice_loss(logits, labels)).item();
  // A new head gives both classes a half, so its Dice is 2/3.
  const double of_a_head = std::log(2) + 1 / 3.0;
  for (const auto& [stages, weight] : {std::pair(0, 0.0), {1, 0.5}, {2, 0.75}, {8, 0.75}}) {
    plan.deep_supervision = stages;
    const auto result = vg::segment::Supervision(plan).run(net, images, labels);
    EXPECT_TRUE(is_close(result.logits, logits));
    EXPECT_NEAR(result.loss.item(), own + weight * of_a_head, 1e-5);
  }
}

TEST(Muon, EvensOutTheSingularValuesOfAStep) {
  // Rows at right angles to each other have their lengths as singular values: here 1e-6 times 50, 5 and 0.
  const Tensor gradient = vg::tensor({30, 40, 0, 0, 0, 0, -3, 4, 0, 0, 0, 0}, {3, 4}).to(DType::Float32) * 1e-6;
  const Tensor step = vg::segment::orthogonalize(gradient);
  const Tensor directions = vg::tensor({0.6, 0.8, 0.0, 0.0, 0.0, 0.0, -0.6, 0.8, 0.0, 0.0, 0.0, 0.0}, {3, 4});
  const Tensor lengths = vg::sum(step * directions, 1);
  for (const int row : {0, 1}) EXPECT_NEAR(lengths.at({row}), 0.95, 0.27);
  EXPECT_TRUE(is_close(step, lengths.unsqueeze(1) * directions));
  EXPECT_TRUE(is_identical(vg::segment::orthogonalize(vg::zeros({2, 3})), vg::zeros({2, 3})));
}

TEST_F(Runs, TrainedWeightsAreNeverReplacedByANewStart) {
  add_phantoms(2);
  const std::string trained = weights_after("run");
  fs::remove(run / "checkpoint.safetensors");
  EXPECT_TRUE(throws([&] { weights_after("run", {.resume = true}); }, {"trained weights", "checkpoint.safetensors"}));
  fs::remove(run / "run.json");
  EXPECT_TRUE(throws([&] { weights_after("run", {.resume = true}); }, {"weights.safetensors", "would be replaced"}));
  EXPECT_TRUE(folder.read("run/weights.safetensors") == trained);
}

TEST_F(Runs, ResumingNamesAddedCasesAndRemovesWhatAKillLeft) {
  add_phantoms(3);
  const std::string trained = weights_after("run", {.validation = 0.3});
  const std::vector<fs::path> files(fs::directory_iterator(run), {});
  add("added.nii", {phantom(3).images, phantom(3).labels * 7});
  folder.write("run/.voxgrad-123-4.tmp", "half a checkpoint");
  const LogCapture log;
  EXPECT_TRUE(weights_after("run", {.validation = 0.3, .resume = true}) == trained);
  EXPECT_TRUE(contains(log.text(), "left out: added. To train on added cases, start a new run"));
  EXPECT_EQ(std::distance(fs::directory_iterator(run), {}), std::ssize(files));
}

TEST_F(Runs, WithSeveralRanksAStopIsSavedBeforeTheStepEnds) {
  add_phantoms(2);
  std::atomic<int> steps_begun = 0;
  const auto wait_for_the_checkpoint = [&](const std::vector<Tensor>&) {
    if (++steps_begun < 3) return;
    for (int tries = 0; tries < 2000 && !fs::exists(run / "log.csv"); ++tries) {
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
    EXPECT_TRUE(contains(folder.read("run/log.csv"), "\n2,"));
  };
  const vg::TrainingRanks ranks = {
      .size = 2, .average_gradients = wait_for_the_checkpoint, .all_reduce = [](const Tensor&) {}};
  const auto should_stop = [&] { return steps_begun == 3; };
  EXPECT_EQ(vg::train_segmenter(data, run, {.steps = 9, .should_stop = should_stop, .ranks = ranks}).steps, 3);
}

TEST_F(Runs, ASecondTrainingIsKeptOutByALockOnAFile) {
  add_phantoms(2);
  const auto try_second = [&](const vg::TrainingProgress&) {
    EXPECT_TRUE(fs::is_regular_file(run / "voxseg.lock"));
    EXPECT_TRUE(throws([&] { weights_after("run", {.resume = true}); }, {"another process is training"}));
  };
  EXPECT_TRUE(vg::train_segmenter(data, run, {.steps = 2, .on_progress = try_second}).finished);
  EXPECT_FALSE(fs::exists(run / "voxseg.lock"));
}

}  // namespace
