// Datasets, the loader and the log.
#include <algorithm>
#include <voxgrad/voxgrad.hpp>

#include "data/scratch_dataset.hpp"

using vg::Sample;
using vg::Tensor;
namespace fs = std::filesystem;

namespace {

using Loading = DatasetTest;

/// Each sample is one voxel, whose label is its index and whose value is random.
vg::Dataset numbers(std::int64_t size) {
  return {size, [](std::int64_t index) { return Sample{vg::rand({1, 1, 1}), vg::full({1, 1, 1}, index)}; }};
}

std::vector<int> labels_of_epoch(vg::DataLoader& loader) {
  std::vector<int> seen;
  for (const auto& [images, labels] : loader) {
    for (const int label : labels.to_vector<int>()) seen.push_back(label);
  }
  return seen;
}

TEST_F(Loading, AFolderGivesItsCasesAndItsFolds) {
  add_phantoms(6);
  folder.write("data/dataset.json", R"({"labels": {"background": 0, "ball": 1, "tube": 2}})");
  const vg::DecathlonDataset scans(data);
  EXPECT_EQ(scans.label_names().at(2), "tube");
  EXPECT_EQ(vg::count_classes(scans), 3);
  EXPECT_TRUE(is_identical(scans[4].image, phantom(4).images));

  const auto [training, validation] = vg::split_dataset(scans);
  EXPECT_EQ(training.size(), 4);
  EXPECT_EQ(validation[1].name, "c5");
  EXPECT_EQ(vg::split_dataset(scans, {.fold = 2}).validation.files(0).name, "c2");
  EXPECT_EQ(vg::split_dataset(scans, {.file = folder.write("split.json", R"(["c3"])")}).validation[0].name, "c3");

  EXPECT_TRUE(throws([&] { scans[6]; }, {"[0, 6)"}));
  fs::remove(data / "labelsTr/c1.nii");
  EXPECT_TRUE(throws([&] { vg::DecathlonDataset{data}; }, {"c1.nii: has no mask"}));
}

TEST(DataLoader, AnEpochHoldsEachSampleOnceInANewOrder) {
  vg::DataLoader in_order(numbers(5), {.batch_size = 2});
  EXPECT_EQ(in_order.size(), 3);
  EXPECT_EQ(labels_of_epoch(in_order), (std::vector{0, 1, 2, 3, 4}));
  vg::DataLoader dropping(numbers(5), {.batch_size = 2, .drop_last = true});
  EXPECT_EQ(labels_of_epoch(dropping), (std::vector{0, 1, 2, 3}));

  vg::DataLoader shuffled(numbers(20), {.batch_size = 3, .shuffle = true});
  const std::vector<int> first = labels_of_epoch(shuffled);
  const std::vector<int> second = labels_of_epoch(shuffled);
  EXPECT_EQ(shuffled.epoch(), 2);
  EXPECT_NE(first, second);
  EXPECT_TRUE(std::ranges::is_permutation(second, vg::arange(20).to_vector<int>()));
}

TEST_F(Loading, WorkersAndResumingChangeNoBit) {
  const auto make_loader = [](int workers) {
    return vg::DataLoader(numbers(7), vg::RandGaussianNoise({.prob = 1}),
                          {.batch_size = 2, .shuffle = true, .num_workers = workers, .seed = 5});
  };
  vg::DataLoader alone = make_loader(0);
  vg::DataLoader helped = make_loader(3);
  for (int step = 0; step < 6; ++step) EXPECT_TRUE(is_identical(helped.next().images, alone.next().images));
  vg::TrainingState{{"loader", helped}}.save(folder / "state.safetensors");
  vg::DataLoader resumed = make_loader(2);
  resumed.next();
  vg::TrainingState{{"loader", resumed}}.load(folder / "state.safetensors");
  for (int step = 0; step < 6; ++step) EXPECT_TRUE(is_identical(resumed.next().images, alone.next().images));

  vg::DataLoader other(numbers(7), {.batch_size = 3});
  EXPECT_TRUE(throws([&] { other.load_state_dict(helped.state_dict()); }, {"sample 4", "batch size"}));
}

TEST(DataLoader, FollowsManualSeedUnlessItHasASeedOrResumes) {
  const auto after_seeding = [](std::uint64_t seed, std::optional<std::uint64_t> own = {}) {
    vg::manual_seed(seed);
    return vg::DataLoader(numbers(20), {.batch_size = 10, .shuffle = true, .seed = own});
  };
  EXPECT_NE(after_seeding(1).next().indices, after_seeding(2).next().indices);
  EXPECT_TRUE(is_identical(after_seeding(1).next().images, after_seeding(2, 1).next().images));

  vg::DataLoader first = after_seeding(0xfedcba9876543210);
  vg::DataLoader resumed = after_seeding(2);
  first.next();
  resumed.next();
  resumed.load_state_dict(first.state_dict());
  EXPECT_EQ(resumed.next().indices, first.next().indices);

  // A stored state that has no seed is of a run with seed 0.
  vg::DataLoader stored = after_seeding(0);
  stored.next();
  resumed.load_state_dict(
      {{"epoch", vg::zeros({}, vg::DType::Float64)}, {"position", vg::full({}, 10, vg::DType::Float64)}});
  EXPECT_EQ(resumed.next().indices, stored.next().indices);
}

TEST(DataLoader, ALoopIsAWholeEpochExceptAfterAResume) {
  vg::DataLoader loader(numbers(4), {.num_workers = 1});
  for (const vg::LabeledBatch& batch : loader) {
    if (batch.indices[0] == 1) break;
  }
  const vg::StateDict state = loader.state_dict();
  EXPECT_EQ(labels_of_epoch(loader), (std::vector{0, 1, 2, 3}));
  loader.load_state_dict(state);
  EXPECT_EQ(labels_of_epoch(loader), (std::vector{2, 3}));
  EXPECT_EQ(labels_of_epoch(loader), (std::vector{0, 1, 2, 3}));
}

TEST(DataLoader, DrawsByWeight) {
  vg::DataLoader loader(numbers(4), {.batch_size = 4, .seed = 1, .weights = {0, 3, 1, 0}});
  std::vector<int> counts(4);
  for (int step = 0; step < 250; ++step) {
    for (const std::int64_t index : loader.next().indices) ++counts[index];
  }
  EXPECT_EQ(counts[1] + counts[2], 1000);
  EXPECT_NEAR(counts[1], 750, 41);  // three standard deviations
  EXPECT_TRUE(throws([] { vg::DataLoader(numbers(4), {.weights = {1, 2}}); }, {"4 samples", "got 2"}));
  EXPECT_TRUE(throws([] { vg::DataLoader(numbers(2), {.weights = {2, -1}}); }, {"0 or more"}));
  EXPECT_TRUE(throws([] { vg::DataLoader(numbers(2), {.weights = {0, 0}}); }, {"not all 0"}));
}

TEST(DataLoader, RanksShareOutTheBatchOfOneProcess) {
  vg::DataLoader whole(numbers(7), {.batch_size = 2, .shuffle = true, .seed = 0});
  vg::manual_seed(1);
  vg::DataLoader rank0(numbers(7), {.shuffle = true, .rank = 0, .world_size = 2});
  vg::manual_seed(2);
  vg::DataLoader rank1(numbers(7), {.shuffle = true, .rank = 1, .world_size = 2});
  EXPECT_EQ(rank1.size(), 4);
  for (int step = 0; step < 3; ++step) {
    EXPECT_TRUE(is_identical(vg::cat({rank0.next().images, rank1.next().images}), whole.next().images));
  }
}

TEST_F(Loading, AWorkersErrorReachesTheCallerWithItsFile) {
  add_phantoms(4);
  fs::resize_file(data / "labelsTr/c1.nii", 500);
  const auto refuse_c2 = [](const Sample& sample) {
    return sample.name == "c2" ? throw std::runtime_error("too dark") : sample;
  };
  vg::DataLoader loader(vg::DecathlonDataset(data), refuse_c2, {.num_workers = 2});
  loader.next();
  EXPECT_TRUE(throws([&] { loader.next(); }, {"labelsTr/c1.nii", "truncated"}));
  EXPECT_TRUE(throws([&] { loader.next(); }, {"imagesTr/c2.nii: too dark"}));
  EXPECT_TRUE(is_identical(loader.next().labels, phantom(3).labels));

  add("c4.nii", phantom(4, 8));
  vg::DataLoader uneven(vg::Subset(vg::DecathlonDataset(data), {0, 4}), {.batch_size = 2});
  EXPECT_TRUE(throws([&] { uneven.next(); }, {"\"c4\" is (1, 8, 8, 8)", "crop or pad"}));
}

TEST(ScalarLog, GivesCsvAndAPlotAndSurvivesACheckpoint) {
  vg::ScalarLog log;
  log.add_scalar("loss", 0.5, 1);
  log.add_scalar("loss", 0.25, 2);
  log.add_scalar("=dice, held out", 0.75, 2);
  vg::ScalarLog resumed;
  resumed.load_state_dict(log.state_dict());
  EXPECT_EQ(resumed.to_csv(), "step,\"'=dice, held out\",\"loss\"\n1,,0.5\n2,0.75,0.25\n");
  EXPECT_EQ(resumed.plot({.width = 400}).pixels.size(2), 400);
  EXPECT_TRUE(throws([&] { log.series("dice"); }, {"\"dice\""}));
}

TEST(ProgressBar, WritesPlainLinesIntoALog) {
  testing::internal::CaptureStderr();
  vg::ProgressBar quick(2, {.delay = 1000});
  quick.update(2);
  vg::ProgressBar bar(4, {.description = "train"});
  bar.update(1, "loss 2");
  bar.update(4);
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "train 25%  loss 2  ?:?? left\ntrain 100%  0:00 left\n");
}

}  // namespace
