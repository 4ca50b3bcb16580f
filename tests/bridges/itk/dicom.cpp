// DICOM series, put together byte by byte as part 5 of the standard says (explicit VR, little-endian).
#include <map>
#include <voxgrad/itk.hpp>
#include <voxgrad/segmenter.hpp>
#include <voxgrad/segmenter_training.hpp>

#include "data/scratch_dataset.hpp"
#include "io/bytes.hpp"

namespace fs = std::filesystem;

namespace {

/// Data elements by tag, each with its value representation and its value.
using Elements = std::map<std::uint32_t, std::pair<std::string, std::string>>;

std::string encode(const Elements& elements) {
  std::string encoded;
  for (auto [tag, element] : elements) {
    auto& [type, value] = element;
    if (value.size() % 2 == 1) value += type == "UI" ? '\0' : ' ';
    encoded += bytes({tag >> 16 | tag << 16}) + type;
    encoded += type == "OW" || type == "SQ" ? std::string(2, '\0') + bytes({static_cast<std::uint32_t>(value.size())})
                                            : bytes({static_cast<std::uint16_t>(value.size())});
    encoded += value;
  }
  return encoded;
}

std::pair<std::string, std::string> sequence(const std::vector<Elements>& items) {
  std::string encoded;
  for (const Elements& item : items) {
    encoded += bytes<std::uint32_t>({0xe000fffe, static_cast<std::uint32_t>(encode(item).size())}) + encode(item);
  }
  return {"SQ", encoded};
}

class Dicom : public DatasetTest {
 protected:
  Dicom() { fs::create_directory(series); }

  /// An axial CT slice of 2 rows and 3 columns, whose stored values are `first`, first + 1, ...
  void write(const std::string& name, const std::string& position, std::int16_t first, Elements changes = {}) {
    const auto number = [](std::uint16_t value) { return std::pair<std::string, std::string>("US", bytes({value})); };
    std::string pixels;
    for (int i = 0; i < 6; ++i) pixels += bytes({static_cast<std::int16_t>(first + i)});
    const std::string ct_image = "1.2.840.10008.5.1.4.1.1.2";
    changes.insert({{0x00080016, {"UI", ct_image}},
                    {0x00080018, {"UI", "2.25." + std::to_string(++written_)}},
                    {0x0020000e, {"UI", "2.25.100"}},
                    {0x00200013, {"IS", std::to_string(written_)}},
                    {0x00200032, {"DS", position}},
                    {0x00200037, {"DS", R"(1\0\0\0\1\0)"}},
                    {0x00280002, number(1)},
                    {0x00280004, {"CS", "MONOCHROME2"}},
                    {0x00280010, number(2)},
                    {0x00280011, number(3)},
                    {0x00280030, {"DS", R"(0.5\0.25)"}},
                    {0x00280100, number(16)},
                    {0x00280101, number(16)},
                    {0x00280102, number(15)},
                    {0x00280103, number(1)},
                    {0x7fe00010, {"OW", pixels}}});
    const std::string meta = encode({{0x00020002, changes[0x00080016]},
                                     {0x00020003, changes[0x00080018]},
                                     {0x00020010, {"UI", "1.2.840.10008.1.2.1"}}});
    const std::string length = encode({{0x00020000, {"UL", bytes({static_cast<std::uint32_t>(meta.size())})}}});
    folder.write("series/" + name, std::string(128, '\0') + "DICM" + length + meta + encode(changes));
  }

  void write_at(const std::vector<double>& heights) {
    for (const double z : heights) write("IM" + std::to_string(written_), R"(0\0\)" + std::to_string(z), 0);
  }

  /// The first pixel of each slice.
  std::vector<int> corners() const { return vg::read_volume(series).data.select(3, 0).select(2, 0).to_vector<int>(); }

  testing::AssertionResult is_refused(const std::vector<std::string>& parts) const {
    return throws([&] { vg::read_volume(series); }, parts);
  }

  fs::path series = folder / "series";

 private:
  int written_ = 0;
};

TEST_F(Dicom, SlicesAreOrderedByPositionAndEachIsRescaled) {
  // The gantry is tilted, so each slice lies 1 mm further back than the one below it.
  write("a", R"(10\22\36)", 30, {{0x00281052, {"DS", "-1024"}}, {0x00281053, {"DS", "1"}}});
  write("b.IMA", R"(10\20\30)", -10, {{0x00281052, {"DS", "0"}}, {0x00281053, {"DS", "0.5"}}});
  write("c.img", R"(10\21\33)", 20);
  write("scout", R"(0\0\0)", 0, {{0x00080008, {"CS", R"(ORIGINAL\PRIMARY\LOCALIZER)"}}});
  fs::copy(series / "a", series / "a (copy)");
  folder.write("series/notes.txt", "not a slice");
  const vg::Volume volume = vg::read_volume(series);
  EXPECT_EQ(corners(), (std::vector{-5, 20, -994}));
  EXPECT_EQ(volume.data.at({0, 0, 1, 2}), -2.5);
  EXPECT_EQ(volume.geometry.affine(),
            (vg::Affine{{{-0.25, 0, 0, -10}, {0, -0.5, -1, -20}, {0, 0, 3, 30}, {0, 0, 0, 1}}}));
}

TEST_F(Dicom, OnlyTheStoredBitsOfANumberCount) {
  const auto first_pixel = [&](std::uint16_t allocated, std::uint16_t stored, std::uint16_t is_signed) {
    write("one", R"(0\0\0)", 0,
          {{0x00280100, {"US", bytes({allocated})}},
           {0x00280101, {"US", bytes({stored})}},
           {0x00280102, {"US", bytes({static_cast<std::uint16_t>(stored - 1)})}},
           {0x00280103, {"US", bytes({is_signed})}},
           {0x7fe00010, {"OW", std::string(6 * allocated / 8, '\x7e')}}});
    return corners().at(0);
  };
  EXPECT_EQ(first_pixel(8, 6, 0), 0x3e);
  EXPECT_EQ(first_pixel(8, 6, 1), 0x3e - 0x40);
  EXPECT_EQ(first_pixel(16, 12, 0), 0xe7e);
  EXPECT_EQ(first_pixel(16, 12, 1), 0xe7e - 0x1000);
  EXPECT_EQ(first_pixel(32, 20, 0), 0xe7e7e);
  EXPECT_EQ(first_pixel(32, 20, 1), 0xe7e7e - 0x100000);
}

TEST_F(Dicom, TimePointsBecomeChannels) {
  for (const int value : {1, 2, 3, 4})
    write(std::to_string(9 - value), value % 2 == 1 ? R"(0\0\2)" : R"(0\0\0)", value);
  EXPECT_EQ(vg::read_volume_header(series).shape, (vg::Shape{2, 2, 2, 3}));
  EXPECT_EQ(corners(), (std::vector{2, 1, 4, 3}));
  fs::remove(series / "5");
  EXPECT_TRUE(is_refused({"missing or duplicated"}));
}

TEST_F(Dicom, EachFrameOfAnEnhancedFileHasItsOwnPlaceAndScale) {
  const auto frame = [](const char* position, const char* slope) {
    return Elements{{0x00209113, sequence({{{0x00200032, {"DS", position}}}})},
                    {0x00289145, sequence({{{0x00281052, {"DS", "0"}}, {0x00281053, {"DS", slope}}}})}};
  };
  write("all", "", 0,
        {{0x00080016, {"UI", "1.2.840.10008.5.1.4.1.1.2.1"}},
         {0x00280008, {"IS", "2"}},
         {0x52009230, sequence({frame(R"(0\0\9)", "2"), frame(R"(0\0\5)", "3")})},
         {0x7fe00010, {"OW", bytes<std::int16_t>({1, 0, 0, 0, 0, 0, 10, 0, 0, 0, 0, 0})}}});
  EXPECT_EQ(corners(), (std::vector{30, 2}));
  EXPECT_EQ(vg::read_volume(series / "all").geometry.voxel_size()[2], 4);
}

TEST_F(Dicom, AMissingSliceIsNamed) {
  write_at({0, 2, 4, 8, 10});
  EXPECT_TRUE(is_refused({"series", "missing between IM2 and IM3"}));
}

TEST_F(Dicom, UnevenSpacingIsRefusedButRoundingIsNot) {
  write_at({0, 0.6, 1.3, 1.9, 2.5});
  EXPECT_EQ(corners().size(), 5);
  write_at({3.5, 4.5});
  EXPECT_TRUE(is_refused({"uneven spacing", "0.6 to 1 mm"}));
}

TEST_F(Dicom, SeveralSeriesOrNoneOrDamageAreRefused) {
  EXPECT_TRUE(is_refused({"no DICOM image"}));
  write_at({0, 1});
  write("other", R"(0\0\2)", 0, {{0x0008103e, {"LO", "arterial"}}, {0x0020000e, {"UI", "2.25.200"}}});
  EXPECT_TRUE(is_refused({"2 series", "\"arterial\" of 1 slices"}));
  fs::remove(series / "other");
  const std::string whole = folder.read("series/IM1");
  for (std::size_t size = 132; size < whole.size(); ++size) {
    folder.write("series/IM1", whole.substr(0, size));
    EXPECT_TRUE(is_refused({"IM1"})) << size;
  }
}

TEST_F(Dicom, ASeriesGetsItsMaskAsNifti) {
  add_phantoms(1);
  vg::train_segmenter(data, run, {.steps = 1, .validation = 0});
  write_at({0, 1, 2});
  const auto files = vg::Segmenter(run, {.io = vg::itk_io()}).predict_files(series, folder / "masks");
  ASSERT_EQ(files.at(0).mask, folder / "masks/series.nii.gz");
  EXPECT_EQ(vg::read_nifti_header(files[0].mask).geometry.affine(), vg::read_volume_header(series).geometry.affine());
  EXPECT_TRUE(contains(vg::Segmenter(run).predict_files(series, folder / "masks").at(0).problem, "DICOM"));
}

}  // namespace
