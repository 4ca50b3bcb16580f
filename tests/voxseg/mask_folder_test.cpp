// What a prediction may replace, what it skips, and what it takes for a scan.
#include <algorithm>
#include <thread>
#include <voxgrad/segmenter.hpp>

#include "data/scratch_dataset.hpp"

namespace fs = std::filesystem;

namespace {

/// `run` is the stored run of version 1. "scans/a.nii" has been predicted into "masks".
class MaskFolders : public DatasetTest {
 protected:
  MaskFolders() {
    fs::copy(VOXGRAD_SOURCE_DIR "/tests/voxseg/version1/run", run);
    write_scan("scans/a.nii", 0);
    predict("scans");
  }

  void write_scan(const std::string& name, int number) const {
    fs::create_directories((folder / name).parent_path());
    vg::write_nifti(folder / name, phantom(number, {8, 10, 12}).images, spaced(1, 1, 1));
  }

  /// Mirroring stands for another model.
  vg::PredictedFile predict(const std::string& scans, bool mirror = false,
                            const vg::PredictFilesOptions& options = {}) const {
    return vg::Segmenter(run, {.mirror = mirror}).predict_files(folder / scans, folder / "masks", {}, options).at(0);
  }
};

TEST_F(MaskFolders, ASecondCallSkipsWhatTheSameModelHasDone) {
  const vg::PredictedFile again = predict("scans");
  EXPECT_TRUE(again.skipped);
  const vg::PredictedFile anew = predict("scans", false, {.overwrite = true});
  EXPECT_FALSE(anew.skipped);
  EXPECT_EQ(again.doubt, anew.doubt);
  EXPECT_EQ(again.structures.at(1).ml, anew.structures.at(1).ml);
  EXPECT_FALSE(predict("scans", false, {.probabilities = true}).skipped);
  const vg::PredictedFile by_another = predict("scans", true);
  EXPECT_EQ(by_another.problem, "");
  EXPECT_FALSE(by_another.skipped);
}

TEST_F(MaskFolders, ACorrectedMaskIsKept) {
  vg::write_nifti(folder / "masks/a.nii", phantom(0, {8, 10, 12}).labels, spaced(1, 1, 1));
  const std::string corrected = folder.read("masks/a.nii");
  EXPECT_TRUE(predict("scans").skipped);
  EXPECT_EQ(predict("scans", false, {.probabilities = true}).problem, "");
  EXPECT_TRUE(contains(predict("scans", true).problem, "has been changed since voxseg wrote it"));
  EXPECT_TRUE(folder.read("masks/a.nii") == corrected);
  EXPECT_EQ(predict("scans", true, {.overwrite = true}).problem, "");
  EXPECT_FALSE(folder.read("masks/a.nii") == corrected);
}

TEST_F(MaskFolders, NeitherAScanNorAnotherPatientsMaskIsReplaced) {
  const std::string mask = folder.read("masks/a.nii");
  write_scan("other/a.nii", 1);
  EXPECT_TRUE(contains(predict("other").problem, "the mask of another scan"));
  EXPECT_TRUE(folder.read("masks/a.nii") == mask);

  write_scan("masks/b.nii", 2);
  write_scan("other/b.nii", 2);
  EXPECT_TRUE(contains(predict("other/b.nii").problem, "not known to be a mask"));
  EXPECT_TRUE(folder.read("masks/b.nii") == folder.read("other/b.nii"));
  // The voxels of a pair are kept as well as its header.
  write_scan("other/c.hdr", 3);
  folder.write("masks/c.img", "someone's voxels");
  EXPECT_TRUE(contains(predict("other/c.hdr").problem, "not known to be a mask"));
}

TEST_F(MaskFolders, OverwritingFollowsNoLinkAndKeepsTheMasksOfItsOwnCall) {
  write_scan("other/a.nii", 1);
  const std::string scan = folder.read("other/a.nii");
  fs::remove(folder / "masks/a.nii");
  fs::create_symlink(folder / "other/a.nii", folder / "masks/a.nii");
  const auto files = vg::Segmenter(run).predict_files(std::vector{folder / "scans", folder / "other/a.nii"},
                                                      folder / "masks", {}, {.overwrite = true});
  ASSERT_EQ(files.size(), 2);
  EXPECT_EQ(files[0].problem, "");
  EXPECT_TRUE(contains(files[1].problem, "another scan's mask is already"));
  EXPECT_TRUE(folder.read("other/a.nii") == scan);
}

TEST_F(MaskFolders, AMaskIsNeverTakenForAScan) {
  const vg::Segmenter segmenter(run);
  EXPECT_TRUE(contains(segmenter.predict_files(folder / "masks/a.nii", folder / "more").at(0).problem, "is a mask"));
  EXPECT_TRUE(throws([&] { segmenter.predict_files(folder / "masks", folder / "more"); }, {"holds no scans"}));
}

TEST_F(MaskFolders, CallsSideBySideKeepEveryRowOfTheTable) {
  const vg::Segmenter segmenter(run);
  std::vector<std::thread> callers;
  callers.reserve(4);
  for (int caller = 0; caller < 4; ++caller) {
    callers.emplace_back([&, caller] {
      for (int i = 0; i < 6; ++i) {
        const fs::path scan = folder / "scans" / (std::to_string(6 * caller + i) + ".nii");
        fs::copy(folder / "scans/a.nii", scan);
        segmenter.predict_files(scan, folder / "masks", {}, {.doubt_table = true});
      }
    });
  }
  for (std::thread& caller : callers) caller.join();
  EXPECT_EQ(std::ranges::count(folder.read("masks/doubt.csv"), '\n'), 1 + 24);
}

}  // namespace
