// How DICOM slices become a volume.
#include <voxgrad/segmenter.hpp>
#include <voxgrad/segmenter_training.hpp>

#include "bridges/itk/dicom_series.hpp"

namespace fs = std::filesystem;

namespace {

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
  for (std::size_t size = 0; size < whole.size(); ++size) {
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

TEST_F(Dicom, ChannelsFollowTheAttributesThatSayWhatTheyAre) {
  // The echo, the time point, the echo time, the trigger time and the acquisition time.
  for (const auto& [tag, type] : std::map<std::uint32_t, std::string>{
           {0x00180086, "IS"}, {0x00200100, "IS"}, {0x00180081, "DS"}, {0x00181060, "DS"}, {0x00080032, "TM"}}) {
    for (const int i : {3, 0, 1, 2}) {
      write(std::to_string(i), i < 2 ? R"(0\0\0)" : R"(0\0\1)", i, {{tag, {type, i % 2 == 0 ? "09" : "10"}}});
    }
    EXPECT_EQ(corners(), (std::vector{0, 2, 1, 3})) << std::hex << tag;
  }
  for (const int i : {3, 0, 1, 2}) write(std::to_string(i), i < 2 ? R"(0\0\0)" : R"(0\0\1)", i);
  EXPECT_TRUE(is_refused({"same position", "tell which is which"}));
}

TEST_F(Dicom, OneChannelIsNeverMadeOfTwoEchoes) {
  write_at({0, 1}, {{0x00180086, {"IS", "1"}}});
  write_at({2}, {{0x00180086, {"IS", "2"}}});
  EXPECT_TRUE(is_refused({"IM0 and IM2", "other echoes"}));
}

TEST_F(Dicom, SlicesWithoutPositionsNeedEvenNumbersOrLocations) {
  const Element thickness = {"DS", "2"};
  for (const int i : {0, 1, 2, 3}) write(std::to_string(i), "", i, {{0x00180050, thickness}});
  EXPECT_EQ(corners(), (std::vector{0, 1, 2, 3}));
  EXPECT_EQ(vg::read_volume_header(series).geometry.voxel_size()[2], 2);
  fs::remove(series / "2");
  EXPECT_TRUE(is_refused({"a slice may be missing", "1 is number 2, and 3 is 4"}));
  for (const int i : {0, 1, 3}) write(std::to_string(i), "", i);
  EXPECT_TRUE(is_refused({"distance between them is unknown"}));
  for (const int i : {0, 1, 3}) write(std::to_string(i), "", i, {{0x00201041, {"DS", std::to_string(-5 * i)}}});
  EXPECT_TRUE(is_refused({"missing between 1 and 3"}));
}

TEST_F(Dicom, AnUnknownSizeOrDirectionIsRefused) {
  write_at({0, 1}, {{0x00280030, {}}});
  EXPECT_TRUE(is_refused({"IM0 has no PixelSpacing"}));
  fs::remove_all(series);
  fs::create_directory(series);
  write_at({0, 1}, {{0x00200037, {}}});
  EXPECT_TRUE(is_refused({"no ImageOrientationPatient"}));
}

TEST_F(Dicom, OneFileOfASeriesIsRefused) {
  write_at({0});
  EXPECT_EQ(vg::read_volume(series / "IM0").data.size(1), 1);
  write_at({1});
  EXPECT_TRUE(throws([&] { vg::read_volume(series / "IM0"); }, {"IM0", "one slice of a series", "their folder"}));
}

TEST_F(Dicom, FramesLieWhereTheirAttributesSay) {
  const auto shape_of = [&](Elements changes) {
    changes.insert({{0x00280008, {"IS", "2"}}, {0x00180050, {"DS", "3"}}, {pixel_data, {"OW", std::string(24, 'a')}}});
    write("all", R"(0\0\0)", 0, changes);
    return vg::read_volume(series).data.shape();
  };
  EXPECT_EQ(shape_of({}), (vg::Shape{1, 2, 2, 3}));
  EXPECT_EQ(shape_of({{0x00181063, {"DS", "40"}}}), (vg::Shape{2, 1, 2, 3})) << "a film";
  const Element twice = {"US", bytes<std::uint16_t>({1, 1})};
  EXPECT_EQ(shape_of({{0x00540010, twice}, {0x00540080, twice}}), (vg::Shape{2, 1, 2, 3})) << "gated SPECT";
  EXPECT_TRUE(throws([&] { shape_of({{0x00540010, twice}}); }, {"gamma camera"}));
  EXPECT_TRUE(throws([&] { shape_of({{0x00209161, {"UI", "2.25.7"}}, {0x00209163, us(2)}}); }, {"several files"}));
}

TEST_F(Dicom, ContoursAreNamedWithACommandThatConvertsThem) {
  const std::string contours =
      dicom_slice(9, "", 0, {{0x00080016, {"UI", "1.2.840.10008.5.1.4.1.1.481.3"}}, {pixel_data, {}}});
  write_at({0, 1});
  folder.write("series/RS.dcm", contours);
  EXPECT_EQ(corners().size(), 2);
  fs::copy(series, data / "imagesTr/anna");
  for (const std::string name : {"anna.dcm", "RS.1.2.dcm"}) {
    folder.write("data/labelsTr/" + name, contours);
    EXPECT_TRUE(throws([&] { vg::plan_segmenter(data, run, {.io = vg::itk_io()}); },
                       {name, "RTSTRUCT", "plastimatch convert"}));
    fs::remove(data / "labelsTr" / name);
  }
}

TEST_F(Dicom, AMaskBesideItsSeriesIsNotTakenForTheScan) {
  add_phantoms(1);
  vg::train_segmenter(data, run, {.steps = 1, .validation = 0});
  const vg::Segmenter segmenter(run, {.io = vg::itk_io()});
  write_at({0, 1, 2});
  fs::create_directory(folder / "scans");
  fs::copy(series, folder / "scans/anna");
  for (const bool is_again : {false, true}) {
    const auto files = segmenter.predict_files(folder / "scans", folder / "scans");
    ASSERT_EQ(files.size(), 1);
    EXPECT_EQ(files[0].image, folder / "scans/anna");
    EXPECT_EQ(files[0].skipped, is_again);
  }
}

TEST_F(Dicom, ChannelsFollowTheirAttributesWhereTheNumbersAreSwapped) {
  const auto write_with = [&](std::uint32_t tag, const char* type, const char* low, const char* high) {
    write("a", R"(0\0\0)", 1, {{tag, {type, low}}, {0x00200013, {"IS", "1"}}});
    write("b", R"(0\0\0)", 2, {{tag, {type, high}}, {0x00200013, {"IS", "2"}}});
    write("c", R"(0\0\1)", 1, {{tag, {type, low}}, {0x00200013, {"IS", "4"}}});
    write("d", R"(0\0\1)", 2, {{tag, {type, high}}, {0x00200013, {"IS", "3"}}});
  };
  for (const std::uint32_t tag : {0x00180060, 0x00180080}) {  // the voltage, and the repetition time
    write_with(tag, "DS", "80", "140");
    EXPECT_EQ(corners(), (std::vector{1, 1, 2, 2}));
  }
  write_with(0x0008002a, "DT", "20200101120000", "20200101120100");
  EXPECT_EQ(corners(), (std::vector{1, 1, 2, 2}));
  write_with(0x00080033, "TM", "120000", "120100");
  EXPECT_TRUE(is_refused({"which is which"}));
}

TEST_F(Dicom, LostSlicesAndFramesAreToldFromNotes) {
  write_at({0, 1});
  folder.write("series/series.md5", "0123");
  folder.write("series/IM1:Zone.Identifier", "ZoneId=3");
  EXPECT_EQ(corners().size(), 2);
  folder.write("series/3FA9C", std::string(900, '\0'));
  EXPECT_TRUE(is_refused({"3FA9C", "damaged"}));
  fs::remove(series / "3FA9C");
  write("IM1", R"(0\0\1)", 0, {{0x7fe00010, {"OW", std::string(24, '\1')}}});
  EXPECT_TRUE(is_refused({"IM1", "24 bytes of pixels"}));
}

}  // namespace
