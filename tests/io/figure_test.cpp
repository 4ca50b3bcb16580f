#include <png.h>

#include <cmath>
#include <future>
#include <voxgrad/figure.hpp>
#include <voxgrad/png.hpp>
#include <voxgrad/random.hpp>

#include "support/expect.hpp"
#include "support/scratch_folder.hpp"

namespace {

using std::int64_t;
using vg::DType;
using Rgb = std::array<std::uint8_t, 3>;

constexpr Rgb black = {0, 0, 0};
constexpr Rgb first_class = {230, 159, 0};
constexpr Rgb second_class = {86, 180, 233};
constexpr Rgb first_line = {0, 114, 178};
constexpr Rgb second_line = {213, 94, 0};
constexpr Rgb most_negative = {8, 64, 140};
constexpr Rgb most_positive = {160, 30, 16};

// (C, H, W), with the file's own channels.
vg::Tensor decode(const std::string& png) {
  png_image image = {};
  image.version = PNG_IMAGE_VERSION;
  EXPECT_TRUE(png_image_begin_read_from_memory(&image, png.data(), png.size()));
  vg::Tensor pixels = vg::empty({image.height, image.width, PNG_IMAGE_PIXEL_CHANNELS(image.format)}, DType::UInt8);
  EXPECT_TRUE(png_image_finish_read(&image, nullptr, pixels.data<std::uint8_t>(), 0, nullptr));
  return pixels.permute({2, 0, 1});
}

// Where one colour lies in a figure.
struct Patch {
  int64_t area = 0;
  double x = 0;  // the mean
  double y = 0;
};

Patch find(const vg::Figure& figure, Rgb colour) {
  const std::vector<std::uint8_t> bytes = figure.pixels.permute({1, 2, 0}).to_vector<std::uint8_t>();
  const int64_t width = figure.pixels.size(2);
  Patch patch;
  for (int64_t i = 0; 3 * i < std::ssize(bytes); ++i) {
    if (bytes[3 * i] != colour[0] || bytes[3 * i + 1] != colour[1] || bytes[3 * i + 2] != colour[2]) continue;
    const int64_t row = i / width;
    ++patch.area;
    patch.x += (i % width - patch.x) / patch.area;
    patch.y += (row - patch.y) / patch.area;
  }
  return patch;
}

TEST(Png, DecodesToTheSamePixels) {
  for (const int64_t channels : {1, 3, 4}) {
    const vg::Tensor pixels = vg::randint(256, {channels, 7, 5}).to(DType::UInt8).transpose(1, 2);
    EXPECT_TRUE(is_identical(decode(vg::encode_png(pixels)), pixels));
  }
  EXPECT_TRUE(is_identical(decode(vg::encode_png(vg::tensor({-1, 0.2, 1, 2, NAN}, {1, 5}))),
                           vg::tensor({0, 51, 255, 255, 0}, {1, 1, 5}, DType::UInt8)));
}

TEST(Png, RefusesWhatIsNoPicture) {
  EXPECT_TRUE(throws([] { vg::encode_png(vg::ones({8, 8, 3})); }, {"encode_png", "(C, H, W)", "(8, 8, 3)"}));
  EXPECT_TRUE(throws([] { vg::encode_png(vg::ones({0, 8})); }, {"encode_png", "(0, 8)"}));
  EXPECT_TRUE(throws([] { vg::encode_png(vg::ones({8, 8}, DType::Int32)); }, {"encode_png", "int32"}));
}

TEST(Figure, SavesItsPixels) {
  const ScratchFolder folder;
  const vg::Figure figure = vg::plot_slices(vg::randn({1, 1, 4, 5, 6}), {.title = "Größe \xff\xe2 <b>", .size = 30});
  figure.save(folder / "slices.png");
  EXPECT_EQ(folder.read("slices.png"), figure.png());
  EXPECT_TRUE(is_identical(decode(figure.png()), figure.pixels));
}

TEST(Figure, PanelsShowEachLabelInItsPlaceAndColour) {
  for (const auto [first, second] : {std::array{1.0, 2.0}, std::array{205.0, 420.0}}) {
    const vg::Figure figure = vg::plot_panels({{{.labels = vg::tensor({first, 0, 0, second}, {2, 2})}}}, {.size = 40});
    EXPECT_EQ(find(figure, black).area, 2 * 20 * 20);
    EXPECT_EQ(find(figure, first_class).area, 20 * 20);
    EXPECT_NEAR(find(figure, second_class).x - find(figure, first_class).x, 20, 1e-6);
    EXPECT_NEAR(find(figure, second_class).y - find(figure, first_class).y, 20, 1e-6);
  }
  // A class keeps its colour when another is absent.
  EXPECT_EQ(find(vg::plot_panels({{{.labels = vg::full({1, 1}, 2)}}}, {.size = 10}), second_class).area, 100);
}

TEST(Figure, AnOverlayFindsASmallStructure) {
  const vg::Tensor labels = vg::zeros({50, 8, 8}, DType::Int32);
  labels.select(0, 47).slice(0, 2, 4).fill_(1);
  EXPECT_GT(find(vg::plot_overlay(vg::randn({50, 8, 8}), labels), first_class).area, 0);
  EXPECT_EQ(find(vg::plot_overlay(vg::randn({50, 8, 8}), labels, {.positions = {3}}), first_class).area, 0);
}

TEST(Figure, AHeatOverlayFindsThePeakAndLeavesTheRestClear) {
  constexpr Rgb hottest = {179, 161, 0};  // yellow, with black showing through
  const vg::Tensor scan = vg::zeros({50, 8, 8});
  const vg::Tensor heat = vg::full({50, 8, 8}, -1);
  heat.select(0, 3).fill_(2);
  heat.select(0, 47).slice(0, 2, 4).fill_(5);
  heat.select(0, 47).select(0, 7).fill_(NAN);
  const vg::Figure figure = vg::plot_heat_overlay(scan, heat, {.size = 80});
  EXPECT_EQ(find(figure, hottest).area, 20 * 80);
  EXPECT_EQ(find(figure, black).area, 60 * 80);
  // The scale is the whole volume's, whichever slices are shown.
  EXPECT_EQ(find(vg::plot_heat_overlay(scan, heat, {.positions = {3}}), hottest).area, 0);
  EXPECT_EQ(find(vg::plot_heat_overlay(scan, scan, {.size = 80, .count = 1}), black).area, 80 * 80);
  EXPECT_TRUE(throws([&] { vg::plot_heat_overlay(scan, vg::ones({25, 4, 4})); }, {"(25, 4, 4)", "interpolate"}));
  EXPECT_TRUE(throws(
      [] {
        vg::plot_panels({{{.labels = vg::ones({2, 2}), .heat = vg::ones({2, 2})}}});
      },
      {"an image"}));
}

TEST(Figure, SlicesKeepTheShapeOfThickVoxels) {
  const vg::SliceOptions options = {.size = 40, .axis = 1, .count = 1, .voxel_size = {1, 1, 4}};
  EXPECT_EQ(find(vg::plot_slices(vg::zeros({2, 5, 16}), options), black).area, 40 * 20);
}

TEST(Figure, SignsAreBlueAndRed) {
  const vg::Tensor signs = vg::tensor({-1, 1}, {1, 2});
  for (const vg::Figure& figure : {vg::plot_heatmap(signs), vg::plot_filters(signs.reshape({1, 1, 1, 2})),
                                   vg::plot_filters(signs.reshape({2, 1, 1, 1, 1})),
                                   vg::plot_feature_maps(signs.reshape({1, 2, 1, 1, 1}).expand({3, 2, 4, 4, 4}))}) {
    EXPECT_GT(find(figure, most_negative).area, 1000);
    EXPECT_GT(find(figure, most_positive).x, find(figure, most_negative).x + 30);
  }
}

TEST(Figure, LinesLieAtTheirValues) {
  const auto heights = [](double a, double b, const vg::ChartOptions& options) {
    const vg::Figure figure = vg::plot_lines({{.y = {a, a}}, {.y = {b, b}}}, options);
    return find(figure, first_line).y - find(figure, second_line).y;
  };
  const double quarter = heights(1, 2, {.y_limits = {{0, 4}}});
  EXPECT_GT(quarter, 80);
  EXPECT_NEAR(heights(1, 3, {.y_limits = {{0, 4}}}), 2 * quarter, 2);
  EXPECT_NEAR(heights(10, 100, {.y_limits = {{1, 1e4}}, .log_y = true}), quarter, 2);
}

TEST(Figure, AnyNumbersCanBeDrawn) {
  const std::vector<std::vector<double>> runs = {{},
                                                 {0},
                                                 {5, 5},
                                                 {NAN, NAN},
                                                 {1, INFINITY, -1, 2},
                                                 {1e308, -1e308},
                                                 {1e-320, 2e-320},
                                                 {1, 1 + 3e-16},
                                                 {1e-300, 1e300}};
  for (const std::vector<double>& values : runs) {
    for (const bool log_y : {false, true}) {
      EXPECT_EQ(vg::plot_loss(values, {.log_y = log_y, .width = 300, .height = 200}).pixels.shape(),
                (vg::Shape{3, 200, 300}));
    }
    if (values.empty()) continue;
    EXPECT_GT(vg::plot_heatmap(vg::tensor(values), {.size = 40}).pixels.size(2), 40);
    EXPECT_GT(vg::plot_slices(vg::tensor(values).reshape({1, 1, -1}), {.size = 40}).pixels.size(2), 40);
  }
}

TEST(Figure, AGridHoldsItsFiguresWhole) {
  const vg::Figure small = vg::plot_heatmap(vg::ones({2, 2}), {.size = 40});
  const vg::Figure large = vg::plot_loss(vg::rand({500}).to_vector<double>());
  const vg::Tensor grid = vg::plot_grid({{small}, {small, large}}).pixels;
  EXPECT_TRUE(
      is_identical(grid.slice(1, small.pixels.size(1), 9999).slice(2, small.pixels.size(2), 9999), large.pixels));
}

TEST(Figure, ThreadsDrawTheSameText) {
  const auto draw = [](const std::string& title) {
    return vg::plot_heatmap(vg::ones({2, 2}), {.title = title}).pixels;
  };
  std::future<vg::Tensor> other = std::async(std::launch::async, draw, "Gr\u00f6\u00dfe 1");
  const vg::Tensor own = draw("Gr\u00f6\u00dfe 1");
  EXPECT_TRUE(is_identical(other.get(), own));
  EXPECT_FALSE(is_identical(draw("Gr\u00f6\u00dfe 2"), own));
}

TEST(Figure, RefusesBadArguments) {
  const vg::Tensor volume = vg::zeros({4, 5, 6});
  EXPECT_TRUE(throws([] { vg::plot_slices(vg::zeros({2, 4, 5, 6})); }, {"plot_slices", "(D, H, W)", "(2, 4, 5, 6)"}));
  EXPECT_TRUE(throws([&] { vg::plot_overlay(volume, vg::zeros({4, 5, 7})); }, {"plot_overlay", "(4, 5, 7)"}));
  EXPECT_TRUE(throws([&] { vg::plot_slices(volume, {.positions = {4}}); }, {"plot_slices", "0 to 3", "4"}));
  EXPECT_TRUE(throws([&] { vg::plot_slices(volume, {.limits = {{1, 0}}}); }, {"plot_slices", "rising"}));
  EXPECT_TRUE(throws([&] { vg::plot_slices(volume, {.size = 16000}); }, {"plot_slices", "16384"}));
  EXPECT_TRUE(throws([] { vg::plot_panels({}); }, {"plot_panels", "at least one"}));
  EXPECT_TRUE(throws([] { vg::plot_lines({{"Dice", {1}, {1, 2}}}); }, {"plot_lines", "Dice", "2 values"}));
  EXPECT_TRUE(throws([] { vg::plot_lines({}, {.background = vg::zeros({2, 2})}); }, {"plot_lines", "x_limits"}));
}

}  // namespace
