// From a folder to its cases: the layouts that training accepts, and the problems that it lists.
#include <cmath>
#include <voxgrad/arithmetic.hpp>
#include <voxgrad/rearrange.hpp>

#include "folders/dataset_folder.hpp"
#include "limits.hpp"
#include "plan_fixture.hpp"

using namespace vg::segment;
using vg::DType;

namespace {

using Datasets = PlanTest;

TEST_F(Datasets, OtherFilesAmongTheScansAreSkipped) {
  add_phantoms(2);
  add("Zoë 3.NII.GZ", phantom(3));
  for (const std::string name : {"._c0.nii.gz", ".DS_Store", "README"}) folder.write("data/imagesTr/" + name, "junk");
  const DatasetFolder dataset = find_cases(data);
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

}  // namespace
