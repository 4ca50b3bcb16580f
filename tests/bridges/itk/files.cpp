// NRRD, MetaImage and TIFF, and itk::Image.
#include <map>
#include <voxgrad/itk.hpp>
#include <voxgrad/itk_image.hpp>
#include <voxgrad/voxgrad.hpp>

#include "data/scratch_dataset.hpp"
#include "io/bytes.hpp"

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

TEST_F(Volumes, ATruncatedFileIsRefusedByName) {
  for (const std::string name : {"a.nrrd", "a.mha", "a.tif"}) {
    vg::write_volume(folder / name, vg::rand({8, 16, 16}));
    fs::resize_file(folder / name, fs::file_size(folder / name) - 1000);
    EXPECT_TRUE(throws([&] { vg::read_volume(folder / name); }, {name}));
  }
  EXPECT_TRUE(throws([&] { vg::read_volume(folder.write("junk.tif", "junk")); }, {"junk.tif"}));
}

/// A TIFF file of pages of one pixel each, whose values are 0, 1, 2, ..., at 4 pixels to the unit.
std::string tiff(std::string description, std::uint32_t pages) {
  description.resize(499, ' ');
  description += '\0';
  const std::uint32_t start = 8 + 500 + 8 + 100;
  std::string file = "II" + bytes<std::uint16_t>({42}) + bytes({start}) + description + bytes<std::uint32_t>({4, 1});
  for (char value = 0; value < 100; ++value) file += value;
  for (std::uint32_t page = 0; page < pages; ++page) {
    // Each entry is a tag, its type, its count, and its value or the offset of its values.
    const std::vector<std::array<std::uint32_t, 4>> entries = {
        {256, 4, 1, 1}, {257, 4, 1, 1}, {258, 3, 1, 8},   {262, 3, 1, 1},   {270, 2, 500, 8}, {273, 4, 1, 516 + page},
        {278, 4, 1, 1}, {279, 4, 1, 1}, {282, 5, 1, 508}, {283, 5, 1, 508}, {296, 3, 1, 1}};
    file += bytes({static_cast<std::uint16_t>(entries.size())});
    for (const auto& [tag, type, count, value] : entries) file += bytes({tag | type << 16, count, value});
    file += bytes({static_cast<std::uint32_t>(page + 1 < pages ? file.size() + 4 : 0)});
  }
  return file;
}

TEST_F(Volumes, AMicroscopesChannelsAreNotTakenForSlices) {
  const std::string imagej = "ImageJ=1.53\nimages=6\nchannels=2\nslices=3\nunit=micron\nspacing=2.0\n";
  const vg::Volume stack = vg::read_volume(folder.write("a.tif", tiff(imagej, 6)));
  EXPECT_TRUE(is_identical(stack.data, vg::tensor({0, 2, 4, 1, 3, 5}, {2, 3, 1, 1})));
  EXPECT_EQ(stack.geometry.voxel_size(), (std::array{0.00025, 0.00025, 0.002}));
  EXPECT_TRUE(throws([&] { vg::read_volume(folder.write("cut.tif", tiff(imagej, 4))); }, {"cut.tif", "6 images"}));

  const std::string ome =
      R"(<OME><Pixels DimensionOrder="XYZCT" SizeC="2" SizeZ="3" SizeT="1" PhysicalSizeZ="5"></OME>)";
  const vg::Volume other = vg::read_volume(folder.write("b.ome.tif", tiff(ome, 6)));
  EXPECT_TRUE(is_identical(other.data, vg::tensor({0, 1, 2, 3, 4, 5}, {2, 3, 1, 1})));
  EXPECT_EQ(other.geometry.voxel_size()[2], 0.005);
}

TEST_F(Volumes, ATiledTiffOf32BitIntegersKeepsItsValues) {
  // Two rows of three pixels, in the corner of one tile of 16 x 16.
  std::string tile;
  for (std::int32_t i = 0; i < 256; ++i) tile += bytes({-1000 * i});
  std::string file =
      "II" + bytes<std::uint16_t>({42}) + bytes<std::uint32_t>({8 + 1024}) + tile + bytes<std::uint16_t>({9});
  const std::map<std::uint32_t, std::uint32_t> tags = {{256, 3},  {257, 2}, {258, 32},   {262, 1}, {322, 16},
                                                       {323, 16}, {324, 8}, {325, 1024}, {339, 2}};
  for (const auto& [tag, value] : tags) file += bytes<std::uint32_t>({tag | 3 << 16, 1, value});
  EXPECT_EQ(vg::read_volume(folder.write("a.tif", file + bytes({0})), DType::Int32).data.to_vector<int>(),
            (std::vector{0, -1000, -2000, -16000, -17000, -18000}));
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
