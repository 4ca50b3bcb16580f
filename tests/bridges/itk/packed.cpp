// The fields of NRRD and MetaImage that change a voxel's value or its place.
#include <voxgrad/itk.hpp>

#include "data/scratch_dataset.hpp"
#include "io/bytes.hpp"

namespace {

/// Each file holds the numbers 1 to 4, as two slices of one row.
class Packed : public DatasetTest {
 protected:
  vg::Volume nrrd(const std::string& fields, const std::string& voxels = "\1\2\3\4",
                  const std::string& encoding = "raw") const {
    const std::string start =
        "NRRD0005\r\ntype: uint8\r\ndimension: 3\r\nsizes: 2 1 2\r\nencoding: " + encoding + "\r\n";
    return vg::read_volume(folder.write("a.nrrd", start + fields + "\n" + voxels));
  }

  vg::Volume meta(const std::string& fields, const std::string& voxels = "LOCAL\n\1\2\3\4") const {
    const std::string start = "NDims = 3\nDimSize = 2 1 2\nElementType = MET_UCHAR\n";
    return vg::read_volume(folder.write("a.mha", start + fields + "ElementDataFile = " + voxels));
  }

  static vg::Affine diagonal(double x, double y, double z, double shift) {
    return {{{x, 0, 0, x * shift}, {0, y, 0, y * shift}, {0, 0, z, z * shift}, {0, 0, 0, 1}}};
  }

  const vg::Tensor counting = vg::tensor({1, 2, 3, 4}, {1, 2, 1, 2});
};

TEST_F(Packed, ANrrdLiesWhereItsSpaceAndItsUnitsSay) {
  const std::string axes = "space directions: (1,0,0) (0,1,0) (0,0,1)\nspace origin: (4,4,4)\n";
  const auto affine = [&](const std::string& fields) { return nrrd(fields).geometry.affine(); };
  EXPECT_EQ(affine("space: RAS\n" + axes), diagonal(1, 1, 1, 4));
  EXPECT_EQ(affine("space: left-anterior-superior\n" + axes), diagonal(-1, 1, 1, 4));
  EXPECT_EQ(affine("space: LPS\nspace units: \"cm\" \"m\" \"mm\"\n" + axes), diagonal(-10, -1000, 1, 4));
  EXPECT_EQ(affine("space: LAST\nspace directions: (1,0,0,0) (0,1,0,0) (0,0,1,0)\nspace origin: (4,4,4,9)\n"),
            diagonal(-1, 1, 1, 4));
  EXPECT_EQ(affine("spacings: 1 2 3\nunits: \"cm\" \"cm\" \"cm\"\naxis mins: 0 0 0\n"), diagonal(-10, -20, 30, 0.5));
  EXPECT_TRUE(throws([&] { affine("space: LPS\nspace units: \"au\" \"au\" \"au\"\n" + axes); }, {"unit", "au"}));
}

TEST_F(Packed, ANrrdsAxesThatAreNotSpatialBecomeChannels) {
  const vg::Volume volume = nrrd("space: RAS\nspace directions: none (0,1,0) (0,0,1)\n");
  EXPECT_TRUE(is_identical(volume.data, vg::tensor({1, 3, 2, 4}, {2, 1, 2, 1})));
  EXPECT_EQ(nrrd("kinds: domain domain time\n").data.shape(), (vg::Shape{2, 1, 1, 2}));
}

TEST_F(Packed, TheVoxelsAreFoundWhereverTheHeaderSays) {
  folder.write("s08.raw", "..\1\2");
  folder.write("s10.raw", "..\3\4");
  for (const vg::Volume& volume :
       {nrrd("line skip: 1\nbyte skip: 1\n", "a line\n.\1\2\3\4"), nrrd("byte skip: -1\n", "...\1\2\3\4"),
        nrrd("", "01 02\n0304", "hex"), nrrd("", "1 2 3\n4\n", "text"),
        nrrd("byte skip: 2\ndata file: s%02d.raw 8 10 2\n", ""),
        nrrd("byte skip: 2\ndata file: LIST\ns08.raw\ns10.raw\n", ""), meta("HeaderSize = 2\n", "s%02d.raw 8 10 2\n"),
        meta("HeaderSize = -1\n", "LIST\ns08.raw\ns10.raw"), meta("BinaryData = False\n", "LOCAL\n1 2 3 4\n")}) {
    EXPECT_TRUE(is_identical(volume.data, counting));
  }
}

TEST_F(Packed, MissingVoxelsAreNeverMadeUp) {
  folder.write("short.raw", "\1\2\3");
  EXPECT_TRUE(throws([&] { meta("", "LOCAL\n\1\2\3"); }, {"a.mha", "truncated", "4 bytes of voxels, but 3"}));
  EXPECT_TRUE(throws([&] { meta("", "short.raw\n"); }, {"truncated"}));
  EXPECT_TRUE(throws([&] { meta("HeaderSize = -1\n", "short.raw\n"); }, {"truncated"}));
  EXPECT_TRUE(throws([&] { meta("", "gone.raw\n"); }, {"gone.raw"}));
  EXPECT_TRUE(throws([&] { nrrd("byte skip: 1\n"); }, {"truncated"}));
  EXPECT_TRUE(throws([&] { nrrd("", "1 2 3 4", "text"); }, {"may be truncated"}));
  EXPECT_TRUE(throws([&] { nrrd(std::string(5000, 'x') + "\n"); }, {"damaged"}));
}

TEST_F(Packed, AMetaImagesFieldsAreHonoured) {
  EXPECT_EQ(meta("ElementSize = 1 2 3\nPosition = 2 4 6\nDistanceUnits = cm\n").geometry.affine(),
            diagonal(-10, -20, 30, 2));
  EXPECT_EQ(meta("TransformMatrix = 0 1 0 -1 0 0 0 0 1\n").geometry.affine()[1][0], -1);
  const std::string scaled = "ElementToIntensityFunctionSlope = 2\nElementToIntensityFunctionOffset = -1\n";
  EXPECT_EQ(meta(scaled).data.to_vector<int>(), (std::vector{1, 3, 5, 7}));
  const std::string wide = "LOCAL\n" + bytes<std::int32_t>({1, 2, 3, 4}, /*big_endian=*/true);
  EXPECT_TRUE(is_identical(meta("ElementType = MET_LONG\nElementByteOrderMSB = True\n", wide).data, counting));
  EXPECT_TRUE(throws([&] { meta("ElementSpacing = 0,5 0,5 1\n"); }, {"ElementSpacing", "0,5"}));

  // A compressed file need not state the size of its stream.
  vg::write_volume(folder / "b.mhd", counting.to(vg::DType::UInt8));
  EXPECT_TRUE(is_identical(meta("CompressedData = True\n", "LOCAL\n" + folder.read("b.zraw")).data, counting));
}

TEST_F(Packed, SpacingsSayWhichAxesAreSpatialAndUnitsCountOnce) {
  const std::string fields =
      "NRRD0004\ntype: uint8\ndimension: 4\nsizes: 2 2 1 1\nspacings: nan 1 2 3\nencoding: raw\n\n";
  EXPECT_TRUE(
      is_identical(vg::read_volume(folder.write("b.nrrd", fields + "\1\3\2\4")).data, counting.reshape({2, 1, 1, 2})));
  const std::string centimetres = " \"cm\" \"cm\" \"cm\"\n";
  EXPECT_EQ(nrrd("space: RAS\nspacings: 1 2 3\nunits:" + centimetres + "space units:" + centimetres).geometry.affine(),
            diagonal(10, 20, 30, 0));
}

TEST_F(Packed, VoxelsMayEndAGzipFileOrFollowAShortPattern) {
  vg::write_volume(folder / "b.nii.gz", counting.to(vg::DType::UInt8), spaced(1, 1, 1));
  EXPECT_TRUE(is_identical(nrrd("byte skip: -1\ndata file: b.nii.gz\n", "", "gzip").data, counting));
  folder.write("my 01.raw", "\1\2");
  folder.write("my 02.raw", "\3\4");
  for (const std::string numbers : {"", " 1", " 1 2", " 1 2 1"}) {
    EXPECT_TRUE(is_identical(meta("", "my %02d.raw" + numbers + "\n").data, counting)) << numbers;
  }
}

}  // namespace
