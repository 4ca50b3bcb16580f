// TIFF stacks, put together byte by byte.
#include <map>
#include <voxgrad/itk.hpp>

#include "data/scratch_dataset.hpp"
#include "io/bytes.hpp"

using vg::DType;

namespace {

/// A tag, its type, its count, and its value or the offset of its values.
using TiffEntry = std::array<std::uint32_t, 4>;

/// A TIFF file of pages of one pixel each, whose values are 0, 1, 2, ..., at 4 pixels to the unit.
std::string tiff(std::string description, std::uint32_t pages, const TiffEntry& last = {296, 3, 1, 1}) {
  description.resize(499, ' ');
  description += '\0';
  const std::uint32_t start = 8 + 500 + 8 + 100;
  std::string file = "II" + bytes<std::uint16_t>({42}) + bytes({start}) + description + bytes<std::uint32_t>({4, 1});
  for (char value = 0; value < 100; ++value) file += value;
  for (std::uint32_t page = 0; page < pages; ++page) {
    const std::vector<TiffEntry> entries = {{256, 4, 1, 1},
                                            {257, 4, 1, 1},
                                            {258, 3, 1, 8},
                                            {262, 3, 1, 1},
                                            {270, 2, 500, 8},
                                            {273, 4, 1, 516 + page},
                                            {278, 4, 1, 1},
                                            {279, 4, 1, 1},
                                            {282, 5, 1, 508},
                                            {283, 5, 1, 508},
                                            last};
    file += bytes({static_cast<std::uint16_t>(entries.size())});
    for (const auto& [tag, type, count, value] : entries) file += bytes({tag | type << 16, count, value});
    file += bytes({static_cast<std::uint32_t>(page + 1 < pages ? file.size() + 4 : 0)});
  }
  return file;
}

class Tiff : public DatasetTest {
 protected:
  vg::Volume read(const std::string& description, std::uint32_t pages) const {
    return vg::read_volume(folder.write("a_0000.tif", tiff(description, pages)));
  }

  testing::AssertionResult has_voxels_of(const vg::VolumeGeometry& geometry,
                                         std::initializer_list<double> microns) const {
    const std::array<double, 3> size = geometry.voxel_size();
    return is_close(vg::tensor({1e3 * size[0], 1e3 * size[1], 1e3 * size[2]}), vg::tensor(microns));
  }
};

/// An OME description of three slices.
std::string ome(const std::string& inside, const std::string& attributes = "") {
  return R"(<OME><Image><Pixels DimensionOrder="XYZCT" SizeZ="3" )" + attributes + ">" + inside +
         "</Pixels></Image></OME>";
}

TEST_F(Tiff, AMicroscopesChannelsAreNotTakenForSlices) {
  const std::string imagej = "ImageJ=1.53\nimages=6\nchannels=2\nslices=3\nunit=micron\nspacing=2.0\n";
  const vg::Volume stack = vg::read_volume(folder.write("a.tif", tiff(imagej, 6)));
  EXPECT_TRUE(is_identical(stack.data, vg::tensor({0, 2, 4, 1, 3, 5}, {2, 3, 1, 1})));
  EXPECT_EQ(stack.geometry.voxel_size(), (std::array{0.00025, 0.00025, 0.002}));
  EXPECT_TRUE(throws([&] { vg::read_volume(folder.write("cut.tif", tiff(imagej, 4))); }, {"cut.tif", "6 images"}));

  const std::string channels =
      R"(<OME><Pixels DimensionOrder="XYZCT" SizeC="2" SizeZ="3" SizeT="1" PhysicalSizeZ="5"/></OME>)";
  const vg::Volume other = vg::read_volume(folder.write("b.ome.tif", tiff(channels, 6)));
  EXPECT_TRUE(is_identical(other.data, vg::tensor({0, 1, 2, 3, 4, 5}, {2, 3, 1, 1})));
  EXPECT_EQ(other.geometry.voxel_size()[2], 0.005);
}

TEST_F(Tiff, ATiledTiffOf32BitIntegersKeepsItsValues) {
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

TEST_F(Tiff, PagesAreInTheOrderThatTheDescriptionGives) {
  const std::string reversed = R"(<TiffData IFD="2"/><TiffData IFD="0" FirstZ="1" PlaneCount="2"/>)";
  EXPECT_EQ(read(ome(reversed), 3).data.to_vector<int>(), (std::vector{2, 0, 1}));
  EXPECT_TRUE(is_identical(read(R"({"shape": [3, 2, 1, 1], "axes": "ZCYX"})", 6).data,
                           vg::tensor({0, 2, 4, 1, 3, 5}, {2, 3, 1, 1})));
}

TEST_F(Tiff, PagesThatMakeNoOneStackAreRefused) {
  const auto refuses = [&](const std::string& description, std::uint32_t pages, const std::string& reason) {
    return throws([&] { read(description, pages); }, {"a_0000.tif", reason});
  };
  EXPECT_TRUE(refuses(ome(""), 2, "promises 3 slices"));
  EXPECT_TRUE(refuses(ome(R"(<TiffData PlaneCount="2"/>)"), 3, "1 of them are missing"));
  EXPECT_TRUE(refuses(ome("</Pixels></Image><Image><Pixels>"), 6, "one image, but it has 2"));
  EXPECT_TRUE(refuses(ome(R"(<UUID FileName="a"/><UUID FileName="b"/>)"), 3, "several files"));
  EXPECT_TRUE(refuses(R"({"shape": [2, 3, 1, 1]})", 6, "which axis holds the slices"));
  EXPECT_TRUE(refuses("ImageJ=1.53\nslices=3\n", 4, "it has 4 pages"));
  EXPECT_TRUE(throws([&] { vg::read_volume(folder.write("b.tif", tiff("", 1, {32997, 4, 1, 2}))); }, {"ImageDepth"}));
}

TEST_F(Tiff, TheVoxelSizeIsTheOneThatWasGiven) {
  EXPECT_TRUE(has_voxels_of(read("ImageJ=1.53\nunit=nm\nzunit=um\nspacing=2\n", 2).geometry, {0.00025, 0.00025, 2}));
  EXPECT_TRUE(has_voxels_of(read("ImageJ=1.53\nunit=Micrometres\nyunit=mm\n", 2).geometry, {0.25, 250, 1}));
  EXPECT_TRUE(has_voxels_of(read("ImageJ=1.53\nspacing=2\n", 2).geometry, {250, 250, 2000}));
  EXPECT_TRUE(has_voxels_of(read(ome("", R"(PhysicalSizeX="2" PhysicalSizeZ="3e4" PhysicalSizeZUnit="Å")"), 3).geometry,
                            {2, 1, 3}));
  EXPECT_TRUE(throws([&] { read("ImageJ=1.53\nunit=cubit\n", 2); }, {"unit", "cubit"}));
  folder.write("a.json", R"({"spacing": [5, 2, 1]})");
  EXPECT_TRUE(has_voxels_of(read("", 2).geometry, {1000, 2000, 5000}));

  vg::write_volume(folder / "mask.tif", vg::ones({2, 3, 4}), {.spacing = {2.5e-4, 5e-4, 2e-3}});
  EXPECT_TRUE(has_voxels_of(vg::read_volume(folder / "mask.tif").geometry, {0.25, 0.5, 2}));
}

TEST_F(Tiff, ImageJsCalibrationIsApplied) {
  EXPECT_EQ(read("ImageJ=1.53\ncf=0\nc0=-32768.0\nc1=2\n", 2).data.to_vector<int>(), (std::vector{-32768, -32766}));
  EXPECT_TRUE(throws([&] { read("ImageJ=1.53\ncf=5\n", 2); }, {"calibration function"}));
}

TEST_F(Tiff, TheOrientationIsHonoured) {
  const auto read_as = [&](std::uint32_t orientation) {
    std::string file = "II" + bytes<std::uint16_t>({42}) + bytes({12}) + "\1\2\3\4" + bytes<std::uint16_t>({7});
    const std::map<std::uint32_t, std::uint32_t> tags = {{256, 2}, {257, 2},           {258, 8}, {262, 1},
                                                         {273, 8}, {274, orientation}, {279, 4}};
    for (const auto& [tag, value] : tags) file += bytes<std::uint32_t>({tag | 3 << 16, 1, value});
    return vg::read_volume(folder.write("a.tif", file + bytes({0}))).data.to_vector<int>();
  };
  EXPECT_EQ(read_as(2), (std::vector{2, 1, 4, 3}));
  EXPECT_EQ(read_as(4), (std::vector{3, 4, 1, 2}));
  EXPECT_TRUE(throws([&] { read_as(6); }, {"Orientation"}));
}

TEST_F(Tiff, WhatTifffileAddsToTheFormatIsHonoured) {
  const auto with = [&](const TiffEntry& entry) {
    return vg::read_volume(folder.write("b.tif", tiff("ImageJ=1.5\nspacing=2", 2, entry))).geometry;
  };
  EXPECT_TRUE(has_voxels_of(with({296, 3, 1, 4}), {250, 250, 2000}));
  EXPECT_TRUE(has_voxels_of(with({296, 3, 1, 5}), {0.25, 0.25, 2}));
  const std::string shape = R"({"shape": [2, 3, 1, 1], "axes": "CZYX"})";
  const TiffEntry second_description = {270, 2, static_cast<std::uint32_t>(shape.size() + 1), 8 + 5};
  EXPECT_EQ(vg::read_volume(folder.write("b.tif", tiff("mine " + shape, 6, second_description))).data.size(0), 2);
  EXPECT_TRUE(throws([&] { read("shape=(2,3,4,1,1)", 24); }, {"which axis"}));
  folder.write("c.json", R"({"spacing": [0.003, 0.002, 0.001]})");
  EXPECT_TRUE(has_voxels_of(vg::read_volume(folder.write("c_0000.ome.tif", tiff("", 2))).geometry, {1, 2, 3}));
}

}  // namespace
