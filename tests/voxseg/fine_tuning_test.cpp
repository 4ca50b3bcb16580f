// Starting a run from the weights of another.
#include <voxgrad/voxgrad.hpp>

#include "data/scratch_dataset.hpp"
#include "plan/plan.hpp"
#include "support/log_capture.hpp"

namespace fs = std::filesystem;

namespace {

/// `source` is the stored run of version 1, which has been trained on phantoms.
class FineTuning : public DatasetTest {
 protected:
  FineTuning() { fs::copy(VOXGRAD_SOURCE_DIR "/tests/voxseg/version1/run", source); }

  fs::path source = folder / "source";
};

TEST_F(FineTuning, StartsWhereTheFirstRunEndedAndLeavesItAlone) {
  add_phantoms(3);
  const std::string before = folder.read("source/weights.safetensors");
  const double tuned = vg::train_segmenter(data, run, {.steps = 3, .fold = 2, .init = source}).mean_dice;
  const double fresh = vg::train_segmenter(data, folder / "fresh", {.steps = 3, .fold = 2}).mean_dice;
  EXPECT_GT(tuned, fresh + 0.2);
  EXPECT_TRUE(throws([&] { vg::train_segmenter(data, source, {.init = source}); }, {"holds a run already"}));
  EXPECT_TRUE(folder.read("source/weights.safetensors") == before);
}

TEST_F(FineTuning, ScoresNoCaseThatAnEarlierRunHasLearnedFrom) {
  const auto scored = [&](const std::string& name, const fs::path& init, std::int64_t fold) {
    return vg::train_segmenter(data, folder / name, {.steps = 1, .validation = 0.5, .fold = fold, .init = init})
        .scored_cases;
  };
  // The stored run is too old to know its scans by more than their names.
  add("c0.nii", phantom(0));
  add("phantom_001.nii", phantom(1));
  EXPECT_EQ(scored("second", source, 1), 0);
  EXPECT_TRUE(contains(folder.read("second/report.html"), "learned from 1 of the held-out cases"));

  // The second run knows c0 under any name, and passes on what the first had learned.
  for (const char* part : {"imagesTr", "labelsTr"}) fs::rename(data / part / "c0.nii", data / part / "anna.nii");
  EXPECT_EQ(scored("third", folder / "second", 0), 0);
  EXPECT_EQ(scored("fourth", folder / "second", 1), 0);
  for (const char* part : {"imagesTr", "labelsTr"}) fs::remove(data / part / "anna.nii");
  add("c0.nii", phantom(2));
  const LogCapture log;
  EXPECT_EQ(scored("fifth", folder / "second", 0), 1);
  EXPECT_TRUE(contains(log.text(), "their scores will be too high: c0"));
}

TEST_F(FineTuning, ResumesToTheSameBitsWithoutTheFirstRun) {
  add_phantoms(2);
  vg::train_segmenter(data, folder / "unbroken", {.steps = 3, .init = source});
  bool stop = false;
  const auto note = [&](const vg::TrainingProgress&) { stop = true; };
  vg::train_segmenter(data, run,
                      {.steps = 3, .on_progress = note, .should_stop = [&] { return stop; }, .init = source});
  EXPECT_TRUE(throws([&] { vg::train_segmenter(data, run, {.resume = true, .init = folder / "unbroken"}); },
                     {"another run to start from"}));
  fs::remove_all(source);
  vg::train_segmenter(data, run, {.resume = true});
  EXPECT_TRUE(folder.read("run/weights.safetensors") == folder.read("unbroken/weights.safetensors"));
}

TEST_F(FineTuning, ClassesAndChannelsKeepTheirWeightsByNameAndNewOnesStartAtZero) {
  const auto [image, labels] = phantom(0);
  add("a.nii", {vg::cat({image * 2, image}), labels * 5});
  folder.write("data/dataset.json",
               R"({"channel_names": {"0": "T2", "1": "0"}, "labels": {"background": 0, "Label_2": 5, "cyst": 10}})");
  const LogCapture log;
  vg::train_segmenter(data, run, {.steps = 1, .validation = 0, .init = source});
  EXPECT_TRUE(contains(log.text(), "new to it are: channel T2, cyst"));
  EXPECT_EQ(vg::Segmenter(run).class_labels(), (std::vector{0, 5, 10}));

  const vg::StateDict old = vg::load_safetensors(source / "weights.safetensors");
  const vg::StateDict start = vg::load_safetensors(run / "initial_weights.safetensors");
  const vg::Tensor& head = old.at("head.weight");
  const vg::Tensor& stem = old.at("encoder.0.conv1.weight");
  EXPECT_TRUE(is_identical(start.at("head.weight"),
                           vg::stack({head.select(0, 0), head.select(0, 2), vg::zeros_like(head.select(0, 0))})));
  EXPECT_TRUE(is_identical(start.at("encoder.0.conv1.weight"), vg::cat({vg::zeros_like(stem), stem}, 1)));
  EXPECT_TRUE(is_identical(start.at("up.0.weight"), old.at("up.0.weight")));
}

TEST_F(FineTuning, KeepsTheSpacingUnlessTheScaleIsAnotherAndRefusesAnotherNetwork) {
  const auto planned_spacing = [&](double side) {
    add("a.nii", phantom(0), spaced(side, side, side));
    fs::remove_all(run);
    vg::plan_segmenter(data, run, {.init = source});
    return vg::segment::read_plan(run / "plan.json").spacing[0];
  };
  EXPECT_EQ(planned_spacing(1.5), 1);
  EXPECT_EQ(planned_spacing(0.125), 0.125);
  vg::plan_segmenter(data, folder / "own");
  EXPECT_TRUE(
      throws([&] { vg::train_segmenter(data, folder / "new", {.plan = folder / "own/plan.json", .init = source}); },
             {"source", "weights do not fit"}));
  EXPECT_TRUE(throws([&] { vg::train_segmenter(data, folder / "new", {.init = data}); }, {"expected a run folder"}));
  EXPECT_FALSE(fs::exists(folder / "new"));
}

TEST_F(FineTuning, KeepsTheSpacingOfTheSameTaskWhateverThePlannerWouldChoose) {
  add_phantoms(2);
  vg::train_segmenter(data, folder / "coarse", {.steps = 1, .validation = 0});
  std::string plan = folder.read("coarse/plan.json");
  folder.write("coarse/plan.json", plan.replace(plan.find("[1, 1, 1]"), 9, "[3, 3, 3]"));
  vg::plan_segmenter(data, run, {.init = folder / "coarse"});
  EXPECT_EQ(vg::segment::read_plan(run / "plan.json").spacing[0], 3);
}

}  // namespace
