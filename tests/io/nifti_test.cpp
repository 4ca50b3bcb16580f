#include <zlib.h>

#include <cmath>
#include <thread>
#include <voxgrad/memory.hpp>
#include <voxgrad/nifti.hpp>
#include <voxgrad/random.hpp>

#include "io/bytes.hpp"
#include "support/expect.hpp"
#include "support/scratch_folder.hpp"

namespace {

using std::int16_t, std::int32_t, std::int64_t;
using vg::DType;

// A header, put together from the standard's byte offsets.
struct Header {
  int version = 1;
  bool big_endian = false;
  bool is_pair = false;
  vg::Shape sizes = {3, 2, 1};  // x first
  int16_t datatype = 2;         // uint8
  std::vector<double> pixdim = {1, 1, 1, 1};
  double slope = 0;
  double intercept = 0;
  int units = 0;
  int qform_code = 0;
  int sform_code = 0;
  std::vector<double> quaternion = {};  // b, c, d, then the offset
  std::vector<double> sform = {};       // three rows
  int extension_bytes = 0;

  std::string encode() const {
    const bool first = version == 1;
    const int size = first ? 348 : 540;
    std::string header(size + 4 + extension_bytes, '\0');
    const auto put = [&](std::size_t at, auto value) { header.replace(at, sizeof value, bytes({value}, big_endian)); };
    const auto put_reals = [&](int at_1, int at_2, const std::vector<double>& values) {
      for (std::size_t i = 0; i < values.size(); ++i) {
        first ? put(at_1 + 4 * i, static_cast<float>(values[i])) : put(at_2 + 8 * i, values[i]);
      }
    };
    put(0, size);
    header.replace(first ? 344 : 4, 3, std::string(is_pair ? "ni" : "n+") + (first ? "1" : "2"));
    for (std::size_t i = 0; i <= sizes.size(); ++i) {
      const int64_t dim = i == 0 ? std::ssize(sizes) : sizes[i - 1];
      first ? put(40 + 2 * i, static_cast<int16_t>(dim)) : put(16 + 8 * i, dim);
    }
    put(first ? 70 : 12, datatype);
    const int64_t offset = is_pair ? 0 : std::ssize(header);
    first ? put(108, static_cast<float>(offset)) : put(168, offset);
    first ? put(123, static_cast<char>(units)) : put(500, units);
    first ? put(252, static_cast<int16_t>(qform_code)) : put(344, qform_code);
    first ? put(254, static_cast<int16_t>(sform_code)) : put(348, sform_code);
    put_reals(76, 104, pixdim);
    put_reals(112, 176, {slope, intercept});
    put_reals(256, 352, quaternion);
    put_reals(280, 400, sform);
    return header;
  }
};

const std::string six_voxels = "\1\2\3\4\5\6";

vg::Tensor one_to_six() { return vg::tensor({1, 2, 3, 4, 5, 6}, {1, 1, 2, 3}); }

vg::Tensor as_tensor(const vg::Affine& affine) {
  std::vector<double> values;
  for (const auto& row : affine) values.insert(values.end(), row.begin(), row.end());
  return vg::tensor(values);
}

class Nifti : public testing::Test {
 protected:
  void SetUp() override { testing::internal::CaptureStderr(); }
  void TearDown() override { EXPECT_EQ(testing::internal::GetCapturedStderr(), ""); }

  std::filesystem::path write_gzip(const std::string& name, const std::string& contents, const char* mode = "wb") {
    gzFile file = gzopen((folder / name).c_str(), mode);
    gzwrite(file, contents.data(), contents.size());
    gzclose(file);
    return folder / name;
  }

  vg::Volume read(const Header& header, const std::string& voxels = six_voxels, DType dtype = DType::Float32) {
    return vg::read_nifti(folder.write("case.nii", header.encode() + voxels), dtype);
  }

  template <class T>
  void expect_reads(int16_t datatype, T least, T greatest) {
    for (const int version : {1, 2}) {
      for (const bool big_endian : {false, true}) {
        const Header header = {.version = version, .big_endian = big_endian, .sizes = {3}, .datatype = datatype};
        const vg::Tensor want = vg::tensor({1.0 * least, 7, 1.0 * greatest}, {1, 1, 1, 3}, DType::Float64);
        const std::string voxels = bytes<T>({least, 7, greatest}, big_endian);
        EXPECT_TRUE(is_close(read(header, voxels, DType::Float64).data, want)) << datatype;
        EXPECT_TRUE(is_close(read(header, voxels).data, want.to(DType::Float32))) << datatype;
      }
    }
  }

  ScratchFolder folder;
};

TEST_F(Nifti, ReadsEveryDatatypeInBothVersionsAndByteOrders) {
  expect_reads<std::uint8_t>(2, 0, 255);
  expect_reads<std::int8_t>(256, -128, 127);
  expect_reads<int16_t>(4, -32768, 32767);
  expect_reads<std::uint16_t>(512, 0, 65535);
  expect_reads<int32_t>(8, -2000000000, 2000000000);
  expect_reads<std::uint32_t>(768, 0, 4000000000);
  expect_reads<int64_t>(1024, -5000000000, 5000000000);
  expect_reads<std::uint64_t>(1280, 0, 10000000000000000000U);
  expect_reads<float>(16, -1.5, 1e30);
  expect_reads<double>(64, -0.1, 1e30);
}

TEST_F(Nifti, AxesComeReversedWithTimeAndComponentsAsChannels) {
  EXPECT_TRUE(is_identical(read({}).data, one_to_six()));
  EXPECT_EQ(read({.sizes = {3, 2}}).data.shape(), (vg::Shape{1, 1, 2, 3}));
  EXPECT_EQ(read({.sizes = {1, 1, 2, 3}}).data.shape(), (vg::Shape{3, 2, 1, 1}));
  EXPECT_EQ(read({.sizes = {1, 2, 1, 1, 3}}).data.shape(), (vg::Shape{3, 1, 2, 1}));
  EXPECT_TRUE(is_identical(read({.extension_bytes = 8000}).data, one_to_six()));
}

TEST_F(Nifti, ScalesUnlessTheSlopeIsZeroOrNan) {
  EXPECT_TRUE(is_close(read({.slope = 2, .intercept = -1}).data, vg::tensor({1, 3, 5, 7, 9, 11}, {1, 1, 2, 3})));
  EXPECT_TRUE(is_identical(read({.slope = 0, .intercept = 5}).data, one_to_six()));
  EXPECT_TRUE(is_identical(read({.slope = NAN, .intercept = NAN}).data, one_to_six()));
}

TEST_F(Nifti, KeepsNan) {
  EXPECT_TRUE(std::isnan(read({.sizes = {1}, .datatype = 16}, bytes<float>({NAN})).data.item()));
  EXPECT_TRUE(std::isnan(read({.sizes = {1}, .datatype = 64, .slope = 2}, bytes<double>({NAN})).data.item()));
}

TEST_F(Nifti, LabelsAreRoundedNeverTruncated) {
  const auto labels = [&](double value, DType dtype = DType::Int32) {
    return read({.sizes = {1}, .datatype = 64}, bytes({value}), dtype).data.item();
  };
  EXPECT_EQ(labels(0.9999), 1);
  EXPECT_EQ(labels(-2.0001), -2);
  EXPECT_EQ(labels(16777217), 16777217);  // float32 has no such number
  EXPECT_TRUE(throws([&] { labels(1.5); }, {"case.nii", "whole numbers", "1.5"}));
  EXPECT_TRUE(throws([&] { labels(NAN); }, {"case.nii", "whole numbers", "nan"}));
  EXPECT_TRUE(throws([&] { labels(256, DType::UInt8); }, {"case.nii", "uint8", "256"}));
}

TEST_F(Nifti, ReadsPairsAndGzipInAnyLetterCase) {
  const std::string single = Header{}.encode() + six_voxels;
  const std::string header = Header{.is_pair = true}.encode().substr(0, 348);
  write_gzip("members.nii.gz", single.substr(0, 100));
  const std::vector<std::filesystem::path> paths = {
      write_gzip("A.NII.GZ", single),          write_gzip("misnamed.nii", single),
      folder.write("unzipped.nii.gz", single), write_gzip("members.nii.gz", single.substr(100), "ab"),
      folder.write("b 1.5 é.hdr", header),     folder.write("b 1.5 é.img", six_voxels),
      write_gzip("C.HDR.GZ", header),          write_gzip("C.IMG.GZ", six_voxels),
      folder.write("mixed.HDR", header),       write_gzip("mixed.img.gz", six_voxels)};
  for (const auto& path : paths) EXPECT_TRUE(is_identical(vg::read_nifti(path).data, one_to_six())) << path;

  folder.write("like_gzip.img", "\x1f\x8b\3\4\5\6");
  EXPECT_EQ(vg::read_nifti(folder.write("like_gzip.hdr", header)).data.at({0, 0, 0, 1}), 0x8b);
  EXPECT_TRUE(throws([&] { vg::read_nifti(folder.write("alone.hdr", header)); }, {"alone.hdr", "alone.img"}));
}

// A quarter turn about z with z reflected, in a qform; and a sheared sform that disagrees with it.
const Header placed = {.pixdim = {-1, 2, 3, 4},
                       .units = 2,
                       .qform_code = 1,
                       .sform_code = 4,
                       .quaternion = {0, 0, std::sqrt(0.5), 10, 20, 30},
                       .sform = {2, 0.01, 0, -5, 0, 3, 0, -6, 0, 0, 4, -7}};
const vg::Affine placed_qform = {{{0, -3, 0, 10}, {2, 0, 0, 20}, {0, 0, -4, 30}, {0, 0, 0, 1}}};
const vg::Affine placed_sform = {{{2, 0.01, 0, -5}, {0, 3, 0, -6}, {0, 0, 4, -7}, {0, 0, 0, 1}}};

TEST_F(Nifti, CarriesBothFormsThroughEveryKindOfFile) {
  const vg::Volume volume = read(placed);
  for (const std::string name : {"a.nii", "a.nii.gz", "B.NII.GZ", "c.hdr", "D.IMG.gz"}) {
    vg::write_nifti(folder / name, volume.data, volume.geometry);
    const auto [data, geometry] = vg::read_nifti(folder / name);
    EXPECT_TRUE(is_identical(data, one_to_six()));
    EXPECT_TRUE(is_close(as_tensor(geometry.qform), as_tensor(placed_qform)));
    EXPECT_TRUE(is_close(as_tensor(geometry.sform), as_tensor(placed_sform)));
    EXPECT_EQ(geometry.qform_code, 1);
    EXPECT_EQ(geometry.sform_code, 4);
    EXPECT_EQ(geometry.spacing, (std::array<double, 3>{2, 3, 4}));
    EXPECT_EQ(geometry.unit, vg::LengthUnit::Millimeter);
  }
  EXPECT_TRUE(folder.read("B.NII.GZ").starts_with("\x1f\x8b"));
  EXPECT_EQ(folder.read("c.img").size(), 24U);
}

TEST_F(Nifti, KeepsTheDoublePrecisionOfVersionTwo) {
  // Almost half a turn, which float32 would store a thousandth off.
  const vg::Volume volume = read({.version = 2, .qform_code = 1, .quaternion = {0.6, 0.7999998, 0}});
  vg::write_nifti(folder / "copy.nii", volume.data, volume.geometry);
  const vg::VolumeGeometry copy = vg::read_nifti_header(folder / "copy.nii").geometry;
  EXPECT_TRUE(is_close(as_tensor(copy.qform), as_tensor(volume.geometry.qform), 1e-10));
}

TEST_F(Nifti, HugeNumbersInAQformDoNotOverflow) {
  const vg::Volume volume =
      read({.version = 2, .pixdim = {1, 1e200, 1, 1}, .qform_code = 1, .quaternion = {0, 1e300, 0}});
  vg::write_nifti(folder / "copy.nii", volume.data, volume.geometry);
  const vg::Affine half_turn = {{{-1e200, 0, 0, 0}, {0, 1, 0, 0}, {0, 0, -1, 0}, {0, 0, 0, 1}}};
  EXPECT_EQ(vg::read_nifti_header(folder / "copy.nii").geometry.qform, half_turn);
}

TEST_F(Nifti, TheAffineIsTheBestFormInMillimetres) {
  Header header = placed;
  EXPECT_TRUE(is_close(as_tensor(read(header).geometry.affine()), as_tensor(placed_sform)));
  header.sform = {};  // zeros, though its code is set
  EXPECT_TRUE(is_close(as_tensor(read(header).geometry.affine()), as_tensor(placed_qform)));
  header.qform_code = 0;
  header.units = 1;  // metres
  header.pixdim = {1, -2, 0, 4};
  EXPECT_EQ(read(header).geometry.voxel_size(), (std::array<double, 3>{2000, 1000, 4000}));
}

TEST_F(Nifti, GeometryFromAnAffine) {
  const auto geometry = vg::VolumeGeometry::from_affine(placed_qform);
  EXPECT_EQ(geometry.spacing, (std::array<double, 3>{2, 3, 4}));
  EXPECT_TRUE(is_close(as_tensor(geometry.qform), as_tensor(placed_qform)));
  vg::write_nifti(folder / "sheared.nii", one_to_six(), vg::VolumeGeometry::from_affine(placed_sform));
  EXPECT_TRUE(is_close(as_tensor(vg::read_nifti(folder / "sheared.nii").geometry.affine()), as_tensor(placed_sform)));
  EXPECT_TRUE(throws([] { vg::VolumeGeometry::from_affine({}); }, {"from_affine", "independent"}));
}

TEST_F(Nifti, AQformHoldsEveryTurnAndMirrorOfTheAxes) {
  std::array<int, 3> order = {0, 1, 2};
  do {
    for (int signs = 0; signs < 8; ++signs) {
      vg::Affine affine = {{{0, 0, 0, 5}, {0, 0, 0, 6}, {0, 0, 0, 7}, {0, 0, 0, 1}}};
      for (int axis = 0; axis < 3; ++axis) affine[order[axis]][axis] = (signs >> axis & 1) != 0 ? -2 - axis : 2 + axis;
      vg::write_nifti(folder / "a.nii", one_to_six(), vg::VolumeGeometry::from_affine(affine));
      EXPECT_TRUE(is_close(as_tensor(vg::read_nifti(folder / "a.nii").geometry.qform), as_tensor(affine), 1e-6));
    }
  } while (std::ranges::next_permutation(order).found);
}

TEST_F(Nifti, TheQformOfShearedAxesIsTheNearestRotation) {
  // The y axis leans by an angle towards x, so the nearest rotation turns both by half of that.
  const double angle = 1.2;
  const double c = std::cos(angle / 2);
  const double s = std::sin(angle / 2);
  const vg::Affine sheared = {{{1, std::sin(angle), 0, 0}, {0, std::cos(angle), 0, 0}, {0, 0, 1, 0}, {0, 0, 0, 1}}};
  const vg::Affine nearest = {{{c, s, 0, 0}, {-s, c, 0, 0}, {0, 0, 1, 0}, {0, 0, 0, 1}}};
  EXPECT_TRUE(is_close(as_tensor(vg::VolumeGeometry::from_affine(sheared).qform), as_tensor(nearest), 1e-12));
}

TEST_F(Nifti, WritesAnyViewInItsOwnDtype) {
  for (const DType dtype : {DType::Float32, DType::Float64, DType::Int32, DType::UInt8, DType::UInt16, DType::Int16}) {
    const vg::Tensor view = vg::randint(200, {40, 2, 30, 31}).to(dtype).permute({1, 0, 3, 2});
    vg::write_nifti(folder / "view.nii.gz", view, {.time_step = 2.5});
    const vg::NiftiHeader header = vg::read_nifti_header(folder / "view.nii.gz");
    EXPECT_EQ(header.shape, view.shape());
    EXPECT_EQ(header.datatype, to_string(dtype));
    EXPECT_EQ(header.geometry.time_step, 2.5);
    EXPECT_TRUE(is_identical(vg::read_nifti(folder / "view.nii.gz", dtype).data, view));
  }
  vg::write_nifti(folder / "mask.nii", vg::ones({1, 1, 40000}, DType::Bool));  // too long for NIfTI-1
  EXPECT_TRUE(is_identical(vg::read_nifti(folder / "mask.nii").data, vg::ones({1, 1, 1, 40000})));
}

TEST_F(Nifti, RefusesToWriteWhatItCannotStore) {
  const auto write = [&](const vg::VolumeGeometry& geometry) {
    vg::write_nifti(folder / "a.nii", one_to_six(), geometry);
  };
  EXPECT_TRUE(throws([&] { vg::write_nifti(folder / "a.nrrd", one_to_six()); }, {"a.nrrd", ".nii"}));
  EXPECT_TRUE(throws([&] { vg::write_nifti(folder / "a.nii", vg::ones({2, 3})); }, {"a.nii", "(2, 3)"}));
  EXPECT_TRUE(throws([&] { write({.spacing = {1, 0, 1}}); }, {"spacing"}));
  EXPECT_TRUE(throws([&] { write({.sform_code = 9}); }, {"codes", "9"}));
  EXPECT_TRUE(throws([&] { write({.spacing = {2, 2, 2}, .qform_code = 1}); }, {"qform", "from_affine"}));
  EXPECT_TRUE(folder.names().empty());
}

TEST_F(Nifti, RefusesWhatIsNotAVolumeByName) {
  EXPECT_TRUE(throws([&] { read({.datatype = 32}); }, {"case.nii", "COMPLEX64"}));
  EXPECT_TRUE(throws([&] { read({.datatype = 128}); }, {"case.nii", "RGB24"}));
  EXPECT_TRUE(throws([&] { read({.datatype = 0}); }, {"case.nii", "datatype 0"}));
  EXPECT_TRUE(throws([&] { read({.sizes = {1, 1, 1, 1, 2, 3}}); }, {"case.nii", "5 axes"}));
  EXPECT_TRUE(throws([&] { read({.sizes = {3, -2}}); }, {"case.nii", "(3, -2)"}));
  EXPECT_TRUE(throws([&] { read({.sform_code = 1, .sform = {NAN}}); }, {"case.nii", "sform"}));
  const std::string analyze = Header{}.encode().replace(344, 4, 4, '\0');
  EXPECT_TRUE(throws([&] { vg::read_nifti(folder.write("old.hdr", analyze)); }, {"old.hdr", "Analyze"}));
  EXPECT_TRUE(throws([&] { vg::read_nifti(folder.write("notes.nii", "some text")); }, {"notes.nii", "not a NIfTI"}));
  EXPECT_TRUE(throws([&] { vg::read_nifti(folder / "missing.nii"); }, {"missing.nii", "No such file"}));
  EXPECT_TRUE(throws([&] { vg::read_nifti(folder.path()); }, {"folder"}));
}

TEST_F(Nifti, RefusesAFileCutAnywhereOrDamaged) {
  const std::string plain = Header{}.encode() + six_voxels;
  write_gzip("whole.nii.gz", plain);
  std::string zipped = folder.read("whole.nii.gz");
  for (const std::string& whole : {plain, zipped}) {
    for (std::size_t size = 1; size < whole.size(); ++size) {
      const auto path = folder.write("cut.nii", whole.substr(0, size));
      EXPECT_TRUE(throws([&] { vg::read_nifti(path); }, {"cut.nii", "truncated"})) << size;
    }
  }
  zipped[zipped.size() - 6] ^= 1;  // in the checksum
  EXPECT_TRUE(throws([&] { vg::read_nifti(folder.write("bad.nii.gz", zipped)); }, {"bad.nii.gz", "damaged"}));
}

TEST_F(Nifti, ReadsAGzipStreamToItsEnd) {
  // zlib decompresses a large read straight into its destination, and then has not yet looked at what follows.
  const Header header = {.sizes = {100, 100, 30}};
  for (const int after_the_voxels : {0, 20'000}) {
    write_gzip("whole.nii.gz", header.encode() + std::string(300'000 + after_the_voxels, '\1'), "wb0");
    std::string zipped = folder.read("whole.nii.gz");
    for (const int missing : {1, 4, 8}) {
      const auto path = folder.write("cut.nii.gz", zipped.substr(0, zipped.size() - missing));
      EXPECT_TRUE(throws([&] { vg::read_nifti(path, DType::UInt8); }, {"cut.nii.gz", "truncated"})) << missing;
    }
    zipped[1000] ^= 1;
    EXPECT_TRUE(throws([&] { vg::read_nifti(folder.write("bad.nii.gz", zipped)); }, {"bad.nii.gz", "damaged"}));
  }
  write_gzip("pair.img.gz", six_voxels);
  const auto cut_header = write_gzip("pair.hdr.gz", Header{.is_pair = true}.encode());
  std::filesystem::resize_file(cut_header, std::filesystem::file_size(cut_header) - 4);
  EXPECT_TRUE(throws([&] { vg::read_nifti(cut_header); }, {"pair.hdr.gz", "truncated"}));
}

TEST_F(Nifti, ReadsJoinedGzipStreamsAndIgnoresPadding) {
  write_gzip("joined.nii.gz", Header{}.encode() + six_voxels.substr(0, 2));
  write_gzip("joined.nii.gz", six_voxels.substr(2), "ab");
  const auto padded = folder.write("padded.nii.gz", folder.read("joined.nii.gz") + std::string(9, '\0'));
  for (const auto& path : {folder / "joined.nii.gz", padded}) {
    EXPECT_TRUE(is_identical(vg::read_nifti(path).data, one_to_six()));
  }
}

TEST_F(Nifti, WritesAsManyAxesAsItRead) {
  for (const vg::Shape& sizes : {vg::Shape{3, 2}, vg::Shape{3, 2, 1}, vg::Shape{3, 2, 1, 1}}) {
    const vg::Volume volume = read({.sizes = sizes});
    vg::write_nifti(folder / "copy.nii", volume.data, volume.geometry);
    EXPECT_EQ(folder.read("copy.nii")[40], std::ssize(sizes));
  }
}

TEST_F(Nifti, ADisplacementFieldHasItsIntentAndItsComponentsOnTheFifthAxis) {
  const vg::WriteNiftiOptions options = {.intent = vg::NiftiIntent::Displacement};
  const vg::Tensor field = vg::rand({3, 2, 4, 6});
  vg::write_nifti(folder / "field.nii", field, {}, options);
  EXPECT_EQ(folder.read("field.nii").substr(40, 12), bytes<int16_t>({5, 6, 4, 2, 1, 3}, false));
  EXPECT_EQ(folder.read("field.nii").substr(68, 2), bytes<int16_t>({1006}, false));
  EXPECT_TRUE(is_identical(vg::read_nifti(folder / "field.nii").data, field));
  EXPECT_TRUE(throws([&] { vg::write_nifti(folder / "a.nii", field.slice(0, 0, 2), {}, options); }, {"(3, D, H, W)"}));
}

TEST_F(Nifti, RefusesAHugeClaimWithoutAllocating) {
  vg::reset_peak_memory();
  const int64_t peak = vg::memory_stats().peak;
  EXPECT_TRUE(throws([&] { read({.sizes = {10000, 10000, 10000}}); }, {"case.nii", "at most 8589934592 values"}));
  EXPECT_TRUE(throws([&] { read({.version = 2, .sizes = {int64_t{1} << 62, 4}}); }, {"case.nii", "at most"}));
  const std::string gigabyte = Header{.sizes = {1000, 1000, 1000}}.encode() + six_voxels;
  for (const auto& path : {folder.write("big.nii", gigabyte), write_gzip("big.nii.gz", gigabyte)}) {
    EXPECT_TRUE(throws([&] { vg::read_nifti(path); }, {"big.nii", "truncated", "1000000000"}));
    EXPECT_TRUE(throws([&] { vg::read_nifti_header(path); }, {"big.nii", "truncated"}));
  }
  EXPECT_EQ(vg::memory_stats().peak, peak);
}

TEST_F(Nifti, ThreadsReadAndWriteAtOnce) {
  const vg::Tensor data = vg::randn({1, 9, 10, 11});
  vg::write_nifti(folder / "shared.nii.gz", data);
  std::vector<std::thread> threads(4);
  for (std::thread& thread : threads) {
    thread = std::thread([&] {
      for (int i = 0; i < 5; ++i) {
        EXPECT_TRUE(is_identical(vg::read_nifti(folder / "shared.nii.gz").data, data));
        vg::write_nifti(folder / "shared.nii.gz", data);
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
}

}  // namespace
