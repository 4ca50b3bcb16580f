// From a folder to its cases: layouts, dataset.json, masks that lie on their scans, problems and splits.
#include <cmath>
#include <voxgrad/arithmetic.hpp>
#include <voxgrad/rearrange.hpp>

#include "dataset/scan.hpp"
#include "dataset/split.hpp"
#include "limits.hpp"
#include "scratch_dataset.hpp"
#include "support/log_capture.hpp"

using namespace vg::segment;
using vg::DType;
using Places = std::vector<std::size_t>;

namespace {

using Datasets = DatasetTest;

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
  EXPECT_FALSE(made.channels[0].is_absolute());
  EXPECT_EQ(made.channels[1].normalization, Normalization::Window);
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
  EXPECT_EQ(read(R"({"labels": {"Ignore": 2}})").ignore_label, 2);
  EXPECT_EQ(read(R"({"labels": {"2": "ignore"}})").ignore_label, 2);
  EXPECT_EQ(read(R"({"Labels": {"3": "Background "}})").background_label, 3);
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
  const Dataset dataset = find_cases(data);
  ASSERT_EQ(dataset.cases.size(), 2);
  EXPECT_EQ(dataset.cases[1].name, "y");
  EXPECT_EQ(dataset.cases[1].images.at(1), folder / "outside.nii");
  EXPECT_EQ(dataset.warnings.size(), 3);
  EXPECT_EQ(plan().channels.size(), 2);
}

TEST_F(Datasets, NamesThatAreNotUtf8StayApart) {
  add("M\xFCller.nii", phantom(0));
  add("M\xF6ller.nii", phantom(1));
  const Dataset dataset = find_cases(data);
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
    return is_identical(read_stored_labels(folder / "mask.nii", ScanFile(folder / "scan.nii")), item.labels.squeeze(0));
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

}  // namespace
