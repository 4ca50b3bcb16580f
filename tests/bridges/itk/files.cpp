// What holds for every format, and itk::Image.
#include <map>
#include <optional>
#include <voxgrad/itk.hpp>
#include <voxgrad/itk_image.hpp>
#include <voxgrad/voxgrad.hpp>

#include "data/scratch_dataset.hpp"

using vg::DType;
namespace fs = std::filesystem;

namespace {

using Volumes = DatasetTest;

const vg::Affine oblique = {{{0, 0.6, -2, 10}, {-0.5, 0, 0, 20}, {0, 0.8, 1.5, 30}, {0, 0, 0, 1}}};

testing::AssertionResult lies_at(const vg::VolumeGeometry& geometry, const vg::Affine& wanted) {
  vg::Affine got = geometry.affine();
  vg::Affine copy = wanted;
  return is_close(vg::from_blob(got[0].data(), {4, 4}), vg::from_blob(copy[0].data(), {4, 4}));
}

TEST_F(Volumes, AHandWrittenNrrdIsTurnedFromLpsToRas) {
  const fs::path file =
      folder.write("a.NRRD",
                   "NRRD0004\ntype: short\ndimension: 3\nspace: left-posterior-superior\nsizes: 3 2 1\n"
                   "space directions: (0,0.5,0) (-0.6,0,0.8) (2,0,1.5)\nspace origin: (-10,-20,30)\n"
                   "encoding: ascii\n\n1 2 3 4 5 -6\n");
  const vg::Volume volume = vg::read_volume(file);
  EXPECT_TRUE(is_identical(volume.data, vg::tensor({1, 2, 3, 4, 5, -6}, {1, 1, 2, 3})));
  EXPECT_TRUE(lies_at(volume.geometry, oblique));
  EXPECT_TRUE(throws([&] { vg::read_volume(file, DType::UInt8); }, {"a.NRRD", "range of uint8"}));
}

TEST_F(Volumes, WhatIsWrittenReadsBackInPlace) {
  for (const std::string name : {"a.nrrd", "b.nhdr", "c.MHA", "d.mhd", "e.tif", "f.nii.gz"}) {
    for (const DType dtype : {DType::UInt8, DType::Int32, DType::Float32}) {
      const vg::Tensor values = vg::randint(200, {dtype == DType::UInt8 ? 3 : 1, 4, 5, 6}).to(dtype);
      vg::write_volume(data / name, values, vg::VolumeGeometry::from_affine(oblique));
      EXPECT_TRUE(is_identical(vg::read_volume(data / name, dtype).data, values)) << name;
    }
    EXPECT_TRUE(name == "e.tif" || lies_at(vg::read_volume_header(data / name).geometry, oblique)) << name;
  }
  EXPECT_EQ(std::distance(fs::directory_iterator(data), {}), 10) << "the six, two files of voxels, and two folders";
  EXPECT_TRUE(throws([&] { vg::write_volume(folder / "a.dcm", vg::ones({1, 1, 1})); }, {"a.dcm", ".nrrd"}));
  EXPECT_TRUE(throws([&] { vg::write_volume(folder / "none/a.mha", vg::ones({1, 1, 1})); }, {"does not exist"}));
}

/// Small files of each format.
class Damage : public DatasetTest {
 protected:
  Damage() {
    for (const char* name : {"a.nrrd", "b.nhdr", "c.mha", "d.mhd", "e.tif", "f.nii.gz"})
      vg::write_volume(folder / name, values);
  }

  /// Whether the file gives its own voxels. It is nothing if the file is refused.
  std::optional<bool> is_whole(const std::string& name) const try {
    return static_cast<bool>(is_identical(vg::read_volume(folder / name, DType::Int16).data, values));
  } catch (const vg::Error& error) {
    EXPECT_TRUE(contains(error.what(), name));
    return std::nullopt;
  }

  vg::Generator generator{0};
  vg::Tensor values = vg::randint(30, {1, 3, 8, 9}, generator).to(DType::Int16);
  /// Each file, with the one that it is read by.
  std::map<std::string, std::string> files = {{"a.nrrd", "a.nrrd"}, {"b.nhdr", "b.nhdr"},    {"b.raw.gz", "b.nhdr"},
                                              {"c.mha", "c.mha"},   {"d.mhd", "d.mhd"},      {"d.zraw", "d.mhd"},
                                              {"e.tif", "e.tif"},   {"f.nii.gz", "f.nii.gz"}};
};

TEST_F(Damage, AFileThatIsCutShortIsRefusedOrWhole) {
  for (const auto& [file, name] : files) {
    const std::string whole = folder.read(file);
    for (std::size_t size = 0; size < whole.size(); ++size) {
      folder.write(file, whole.substr(0, size));
      EXPECT_NE(is_whole(name), false) << file << " of " << size << " bytes";
    }
    folder.write(file, whole);
  }
}

TEST_F(Damage, NoFlippedBitGetsPastAChecksum) {
  for (const auto& [file, name] : files) {
    const std::string whole = folder.read(file);
    // The first page of the TIFF follows its 8 bytes of header. Everything else ends with its stream.
    const std::size_t first = name == "e.tif" ? 8 : whole.size() - 70;
    for (std::size_t at = 0; at < whole.size(); ++at) {
      std::string damaged = whole;
      damaged[at] ^= 1 << at % 8;
      folder.write(file, damaged);
      const bool has_checksum = at >= first && at < first + 70 && !file.ends_with("hdr") && !file.ends_with("mhd");
      EXPECT_TRUE(is_whole(name) != false || !has_checksum) << file << " at " << at;
    }
    folder.write(file, whole);
  }
}

TEST_F(Volumes, AnItkImageKeepsItsValuesAndItsPlace) {
  const vg::Volume volume = {vg::arange(24, DType::Int16).reshape({1, 2, 3, 4}),
                             vg::VolumeGeometry::from_affine(oblique)};
  const auto image = vg::to_itk<std::int16_t>(volume);
  EXPECT_EQ(image->GetPixel({{3, 1, 0}}), 7);
  EXPECT_EQ(image->GetOrigin()[0], -10);
  EXPECT_EQ(image->GetDirection()(1, 0), 1);
  const vg::Volume back = vg::from_itk(*image);
  EXPECT_TRUE(is_identical(back.data, volume.data));
  EXPECT_TRUE(lies_at(back.geometry, oblique));
}

TEST_F(Volumes, EveryFormatTrainsTheSameBitsAndGetsAMaskOfItsKind) {
  add_phantoms(2);
  vg::train_segmenter(data, folder / "nifti", {.steps = 2, .validation = 0});
  for (const auto& [old, name] : {std::pair{"imagesTr/c0.nii", "imagesTr/c0.nrrd"},
                                  {"labelsTr/c0.nii", "labelsTr/c0.seg.nrrd"},
                                  {"imagesTr/c1.nii", "imagesTr/c1.mhd"},
                                  {"labelsTr/c1.nii", "labelsTr/c1.tif"}}) {
    const vg::Volume volume = vg::read_nifti(data / old);
    vg::write_volume(data / name, volume.data, volume.geometry);
    fs::remove(data / old);
  }
  vg::train_segmenter(data, run, {.steps = 2, .validation = 0, .io = vg::itk_io()});
  EXPECT_TRUE(folder.read("run/weights.safetensors") == folder.read("nifti/weights.safetensors"));
  EXPECT_EQ(vg::count_classes(vg::DecathlonDataset(data, vg::itk_io())), 3);

  const auto files = vg::Segmenter(run, {.io = vg::itk_io()}).predict_files(data / "imagesTr", folder / "masks");
  EXPECT_EQ(files.at(0).mask, folder / "masks/c0.nrrd");
  EXPECT_EQ(files.at(1).mask, folder / "masks/c1.mhd");
  EXPECT_EQ(vg::evaluate_masks(folder / "masks", data / "labelsTr", {.io = vg::itk_io()}).scores.size(), 4);
}

}  // namespace
