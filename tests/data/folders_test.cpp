// What a dataset's folder says: dataset.json, splits, and masks that lie on their scans.
#include <voxgrad/dataset.hpp>
#include <voxgrad/rearrange.hpp>

#include "data/scratch_dataset.hpp"
#include "folders/split.hpp"
#include "support/log_capture.hpp"

using namespace vg::data;
using Places = std::vector<std::size_t>;

namespace {

using Datasets = DatasetTest;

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
    return read_split(folder.write("split.json", json), find_cases(data).cases, fold);
  };
  EXPECT_EQ(split(R"(["c1"])"), (Split{{0, 2}, {1}}));
  EXPECT_EQ(split(R"({"val": ["c2.nii.gz"]})"), (Split{{0, 1}, {2}}));
  EXPECT_EQ(split(R"([{"val": ["c0"]}, {"train": ["c0"], "val": ["c1"]}])", 1), (Split{{0}, {1}}));
  EXPECT_TRUE(throws([&] { split(R"(["c1", "c7"])"); }, {"split.json", "\"c7\""}));
  EXPECT_TRUE(throws([&] { split(R"({"train": ["c1"], "val": ["c1"]})"); }, {"\"c1\" is in both"}));
  EXPECT_TRUE(throws([&] { split(R"(["c0", "c1", "c2"])"); }, {"no case to train on"}));
}

TEST_F(Datasets, NoKeyOfASplitFileIsPassedOver) {
  add_phantoms(4);
  const auto split = [&](const std::string& json) {
    return read_split(folder.write("split.json", json), find_cases(data).cases, 0);
  };
  EXPECT_EQ(split(R"({"val": ["c0"], "test": ["c1"]})"), (Split{{2, 3}, {0}, {1}}));
  EXPECT_EQ(split(R"({"Train": ["c2"], "Validation": ["c0"]})"), (Split{{2}, {0}}));
  EXPECT_EQ(split(R"({"training": ["c2"], "val": [], "test": ["elsewhere"]})"), (Split{{2}, {}}));
  EXPECT_TRUE(throws([&] { split(R"({"val": ["c0"], "holdout": ["c1"]})"); }, {"holdout", "not understood"}));
  EXPECT_TRUE(throws([&] { split(R"({"val": ["c0"], "test": ["c11"]})"); }, {"\"c11\""}));
  EXPECT_TRUE(throws([&] { split(R"({"val": [], "train": ["c1"], "Train": ["c2"]})"); }, {"Train", "the same"}));
  EXPECT_TRUE(throws([&] { split(R"({"val": [], "train": ["c1"], "test": ["c1"]})"); }, {"both", "\"test\""}));
  const LogCapture log;
  split(R"({"val": ["c0"], "fold": 3})");
  EXPECT_TRUE(contains(log.text(), "fold: this key is not understood"));
}

TEST_F(Datasets, DatasetJsonIsUnderstoodOrItsKeyIsNamed) {
  const auto read = [&](const std::string& json) { return read_dataset_json(folder.write("dataset.json", json)); };
  EXPECT_EQ(read(R"({"labels": {"Ignore": 2}})").labels.ignored, 2);
  EXPECT_EQ(read(R"({"labels": {"2": "ignore"}})").labels.ignored, 2);
  EXPECT_EQ(read(R"({"Labels": {"3": "Background "}})").labels.background, 3);
  EXPECT_EQ(read(R"({"Channel Names": ["T1"]})").channel_names, std::vector<std::string>{"T1"});
  EXPECT_TRUE(contains(read(R"({"lables": {}})").warnings.at(0), "lables"));
  EXPECT_TRUE(contains(read(R"({"labels": {"liver": 1, "cyst": 1}})").warnings.at(0), R"("cyst" and "liver")"));
  EXPECT_TRUE(throws([&] { read(R"({"labels": {"cyst": 2, "ignore": 2}})"); }, {"cyst", "ignore", "label 2"}));
  EXPECT_TRUE(throws([&] { read(R"({"labels": {"background": 0, "cyst": 0}})"); }, {"cyst", "label 0"}));
  EXPECT_TRUE(throws([&] { read(R"({"labels": {}, "Labels": {}})"); }, {"\"Labels\" and \"labels\""}));
  EXPECT_TRUE(throws([&] { read(R"({"modality": {"0": "T1", "00": "T2"}})"); }, {"modality"}));
}

TEST_F(Datasets, NnUNetsDatasetKeyListsTheCases) {
  add_phantoms(5);
  vg::write_nifti(folder / "outside.nii", phantom(0).images, spaced(1, 1, 1));
  folder.write("data/dataset.json", R"({"dataset": {
    "x": {"images": ["imagesTr/c0.nii", "../outside.nii"], "label": "labelsTr/c0.nii"},
    "y": {"images": ["imagesTr/c3.nii", "../outside.nii"], "label": "labelsTr/c3.nii"}}})");
  const DatasetFolder dataset = find_cases(data);
  ASSERT_EQ(dataset.cases.size(), 2);
  EXPECT_EQ(dataset.cases[1].name, "y");
  EXPECT_EQ(dataset.cases[1].images.at(1), folder / "outside.nii");
  EXPECT_EQ(dataset.warnings.size(), 3);
  EXPECT_EQ(vg::DecathlonDataset(data)[1].image.size(0), 2);
}

TEST_F(Datasets, NamesThatAreNotUtf8StayApart) {
  add("M\xFCller.nii", phantom(0));
  add("M\xF6ller.nii", phantom(1));
  const DatasetFolder dataset = find_cases(data);
  ASSERT_EQ(dataset.cases.size(), 2);
  EXPECT_EQ(dataset.cases[1].name, "M\\xFCller");
  // Release 0.1.0 wrote such a name into run.json with a replacement character.
  EXPECT_EQ(read_split(folder.write("split.json", R"(["M\ufffdller"])"), dataset.cases, 0).validation, Places{0});
}

TEST_F(Datasets, AMaskMayKeepOnlyAPartOfItsScansHeader) {
  const vg::LabeledBatch item = phantom(0);
  const auto read_over = [&](const vg::VolumeGeometry& scan, const vg::VolumeGeometry& mask, bool flipped = false) {
    vg::write_nifti(folder / "scan.nii", item.images, scan);
    vg::write_nifti(folder / "mask.nii", flipped ? vg::flip(item.labels, 3) : item.labels, mask);
    return is_identical(vg::ImageDataset({{.images = {folder / "scan.nii"}, .labels = folder / "mask.nii"}})[0].labels,
                        item.labels.squeeze(0));
  };
  // ITK and Slicer write the transform that they have read, here the qform, as both forms.
  vg::VolumeGeometry aligned = spaced(1, 2, 3);
  aligned.sform[1][3] = 6;
  aligned.sform[0][1] = 0.3;
  aligned.sform_code = 2;
  EXPECT_TRUE(read_over(aligned, spaced(1, 2, 3)));
  vg::Affine reversed = spaced(-1, 2, 3).affine();
  reversed[0][3] = 15;
  EXPECT_TRUE(read_over(aligned, vg::VolumeGeometry::from_affine(reversed), /*flipped=*/true));

  vg::VolumeGeometry microns = spaced(5, 5, 20);
  vg::VolumeGeometry other_unit = microns;
  microns.unit = vg::LengthUnit::Micron;
  EXPECT_TRUE(read_over(microns, spaced(0.005, 0.005, 0.02)));
  EXPECT_TRUE(throws([&] { read_over(microns, other_unit); }, {"mask.nii", "millimetres and not microns"}));
  other_unit.unit = vg::LengthUnit::Unknown;
  EXPECT_TRUE(read_over(microns, other_unit));

  EXPECT_TRUE(read_over(spaced(-1, 2, 3), {}));
  EXPECT_TRUE(read_over({.spacing = {1, 2, 3}}, spaced(-1, -2, 3)));

  EXPECT_TRUE(throws([&] { read_over(aligned, spaced(1, 1, 1)); }, {"spacing is"}));
  EXPECT_TRUE(throws([&] { read_over(spaced(1, 2, 3), spaced(-1, 2, 3)); }, {"orientation"}));
  EXPECT_TRUE(throws([&] { read_over(spaced(-1, 2, 3), vg::VolumeGeometry::from_affine(reversed)); }, {"origin"}));
}

TEST_F(Datasets, ScansNeedNoMasks) {
  std::filesystem::create_directory(folder / "bare");
  vg::write_nifti(folder / "bare/b.nii", vg::ones({2, 2, 2}));
  vg::write_nifti(folder / "bare/a.nii.gz", vg::zeros({2, 2, 2}));
  folder.write("bare/notes.txt", "not a scan");
  const vg::ImageDataset scans(vg::find_scans(folder / "bare"));
  ASSERT_EQ(scans.size(), 2);
  EXPECT_TRUE(is_identical(scans[1].image, vg::ones({1, 2, 2, 2})));
  EXPECT_FALSE(scans[1].labels.defined());
}

}  // namespace
