// The values of DICOM's pixels, and the process that decodes them.
#include <cstdlib>

#include "bridges/itk/dicom_series.hpp"
#include "dicom/child_process.hpp"

namespace {

class DicomPixels : public Dicom {
 protected:
  std::vector<double> values_of(const Elements& changes) {
    write("one", R"(0\0\0)", 0, changes);
    return vg::read_volume(series).data.to_vector<double>();
  }
};

using Values = std::vector<double>;

TEST_F(DicomPixels, OnlyTheStoredBitsOfANumberCount) {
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

TEST_F(DicomPixels, TheStoredBitsEndAtTheHighBit) {
  const Element pixels = {"OW", bytes<std::uint16_t>({0x001f, 0x0020, 0x7ff0, 0x8000, 0xfff0, 0})};
  EXPECT_EQ(values_of({{0x00280101, us(12)}, {pixel_data, pixels}}), (Values{1, 2, 2047, -2048, -1, 0}));
  EXPECT_TRUE(throws([&] { values_of({{0x00280102, us(11)}}); }, {"16 stored bits that end at bit 11"}));
}

TEST_F(DicomPixels, AModalityLutIsApplied) {
  const auto table = [](std::uint16_t entries) {
    return sequence({{{0x00283002, {"US", bytes<std::uint16_t>({entries, 2, 16})}},
                      {0x00283006, {"OW", bytes<std::uint16_t>({7, 50000, 9})}}}});
  };
  EXPECT_EQ(values_of({{0x00283000, table(3)}}), (Values{7, 7, 7, 50000, 9, 9}));
  EXPECT_TRUE(throws([&] { values_of({{0x00283000, table(4)}}); }, {"Modality LUT"}));
}

TEST_F(DicomPixels, ColoursOf16BitsAreReadInBothOrders) {
  std::string pixels;
  for (std::uint16_t i = 0; i < 6; ++i) pixels += bytes({static_cast<std::uint16_t>(1000 * i)});
  Elements rgb = {{0x00280002, us(3)}, {0x00280004, {"CS", "RGB"}}, {0x00280006, us(0)},         {0x00280010, us(1)},
                  {0x00280011, us(2)}, {0x00280103, us(0)},         {pixel_data, {"OW", pixels}}};
  EXPECT_EQ(values_of(rgb), (Values{0, 3000, 1000, 4000, 2000, 5000}));
  rgb[0x00280006] = us(1);
  EXPECT_EQ(values_of(rgb), (Values{0, 1000, 2000, 3000, 4000, 5000}));
}

TEST_F(DicomPixels, FloatsAreRead) {
  const Element floats = {"OF", bytes<float>({0.5, -1, 2, 3, 4, 5})};
  EXPECT_EQ(values_of({{0x00280100, us(32)}, {0x7fe00008, floats}, {pixel_data, {}}}), (Values{0.5, -1, 2, 3, 4, 5}));
}

TEST_F(DicomPixels, AJpegLsStreamOf8BitsFillsPixelsOf16) {
  const std::string stream = bytes<std::uint8_t>(
      {0xff, 0xd8, 0xff, 0xf7, 0x00, 0x0b, 0x08, 0x00, 0x02, 0x00, 0x03, 0x01, 0x01, 0x11, 0x00, 0xff, 0xda, 0x00, 0x08,
       0x01, 0x01, 0x00, 0x00, 0x00, 0x00, 0x07, 0x0e, 0x48, 0x00, 0x08, 0x08, 0x00, 0x00, 0x03, 0xa4, 0xff, 0xd9});
  EXPECT_EQ(values_of({{transfer_syntax, {"UI", "1.2.840.10008.1.2.4.80"}},
                       {0x00280101, us(8)},
                       {0x00280102, us(7)},
                       {0x00280103, us(0)},
                       {pixel_data, fragment(stream)}}),
            (Values{10, 20, 30, 40, 50, 200}));
}

TEST_F(DicomPixels, WhatIsNotSupportedIsRefusedForThatReason) {
  const Element some = fragment(std::string(80, '\0'));
  const auto refuses = [&](const Elements& changes, const std::string& reason) {
    return throws([&] { values_of(changes); }, {"one", reason});
  };
  EXPECT_TRUE(refuses({{transfer_syntax, {"UI", "1.2.840.10008.1.2.5"}}, {0x00280100, us(1)}, {pixel_data, some}},
                      "pixels of 1 bit"));
  EXPECT_TRUE(refuses({{transfer_syntax, {"UI", "1.2.840.10008.1.2.4.201"}}, {pixel_data, some}},
                      "syntax 1.2.840.10008.1.2.4.201, which is not supported"));
  EXPECT_TRUE(refuses({{transfer_syntax, {"UI", "1.2.840.10008.1.2.4.102"}}, {pixel_data, some}}, "MPEG-4"));
  EXPECT_TRUE(refuses({{0x00280004, {"CS", "PALETTE COLOR"}}}, "PALETTE COLOR"));
  EXPECT_TRUE(refuses({{pixel_data, {"OW", "ab"}}}, "fewer pixels"));
}

TEST(ChildProcess, WhatEndsTheChildIsAnErrorInTheParent) {
  using vg::itk_bridge::ToParent;
  const auto outcome = [](void (*fault)()) {
    vg::itk_bridge::ChildProcess child([&](const ToParent& parent) {
      parent.start_on("IM7", 1);
      parent.send(std::string_view("first"));
      fault();
    });
    EXPECT_EQ(child.receive(), "first");
    child.receive();
  };
  EXPECT_TRUE(throws([&] { outcome([] { std::abort(); }); }, {"IM7", "crashed"}));
  EXPECT_TRUE(throws([&] { outcome([] { throw vg::Error("a reason"); }); }, {"IM7: a reason"}));
  EXPECT_TRUE(throws(
      [&] {
        outcome([] {
          for (volatile bool goes_on = true; goes_on;) continue;
        });
      },
      {"did not come to an end"}));
}

}  // namespace
