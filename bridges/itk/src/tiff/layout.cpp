#include <algorithm>
#include <cmath>
#include <locale>
#include <map>
#include <sstream>

#include "fail.hpp"
#include "tiff/layout.hpp"

namespace voxgrad::itk_bridge {
namespace {

/// The text between `open` and the next `close`, or "" if there is none.
std::string between(const std::string& text, const std::string& open, char close) {
  const std::size_t found = text.find(open);
  if (found == std::string::npos) return {};
  const std::size_t start = found + open.size();
  return text.substr(start, text.find(close, start) - start);
}

/// A number above 0, or else `otherwise`.
double positive(const std::string& text, double otherwise) {
  std::istringstream in(text);
  in.imbue(std::locale::classic());
  double value = 0;
  return in >> value && std::abs(value) > 0 && std::abs(value) < 1e6 ? std::abs(value) : otherwise;
}

/// The length of a unit in millimetres, or 0 for one such as "pixel".
double millimetres(const std::string& unit) {
  static const std::map<std::string, double> units = {
      {"nm", 1e-6},       {"um", 1e-3},      {"micron", 1e-3}, {"microns", 1e-3}, {"µm", 1e-3}, {"\xB5m", 1e-3},
      {"\\u00B5m", 1e-3}, {"&#181;m", 1e-3}, {"mm", 1},        {"cm", 10},        {"m", 1000},  {"inch", 25.4}};
  return units.contains(unit) ? units.at(unit) : 0;
}

/// `order` has the letters C, Z and T, with the one that runs fastest first.
PageLayout arrange(PageLayout sizes, const std::string& order, std::int64_t pages) {
  if (sizes.colours * sizes.times == 1) return {.slices = pages};
  std::int64_t step = 1;
  for (const char letter : order) {
    if (letter == 'C') step = (sizes.colour_step = step) * sizes.colours;
    if (letter == 'Z') step = (sizes.slice_step = step) * sizes.slices;
    if (letter == 'T') step = (sizes.time_step = step) * sizes.times;
  }
  if (step != pages || !std::ranges::is_permutation(order, std::string_view("CZT"))) {
    fail("its description promises {} slices of {} channels at {} time points, but it has {} pages", sizes.slices,
         sizes.colours, sizes.times, pages);
  }
  return sizes;
}

std::int64_t count(const std::string& text) { return std::max<std::int64_t>(1, positive(text, 1)); }

TiffLayout read_imagej(const std::string& description, TiffLayout layout, std::array<float, 2> resolution) {
  const auto value = [&](const std::string& key) { return between(description, "\n" + key + "=", '\n'); };
  const std::int64_t pages = layout.pages.slices;
  if (count(value("images")) > pages) {
    fail("is an ImageJ stack of {} images, of which only {} can be found; save it as OME-TIFF or NRRD", value("images"),
         pages);
  }
  layout.pages = arrange({count(value("slices")), count(value("channels")), count(value("frames"))}, "CZT", pages);
  if (const double unit = millimetres(value("unit")); unit > 0) {
    for (const int axis : {0, 1}) layout.voxel_size[axis] = unit / (resolution[axis] > 0 ? resolution[axis] : 1);
    layout.voxel_size[2] = positive(value("spacing"), 1) * unit;
  }
  return layout;
}

TiffLayout read_ome(const std::string& description, TiffLayout layout) {
  const std::string pixels = between(description, "Pixels ", '>').insert(0, " ");
  const auto value = [&](const std::string& key) { return between(pixels, " " + key + "=\"", '"'); };
  const std::int64_t pages = layout.pages.slices;
  PageLayout sizes = {count(value("SizeZ")), count(value("SizeC")), count(value("SizeT"))};
  if (sizes.slices * sizes.times == pages) sizes.colours = 1;  // the colours are the samples of each pixel, as in RGB
  const std::string order = value("DimensionOrder");           // such as "XYCZT"
  layout.pages = arrange(sizes, order.substr(std::min<std::size_t>(2, order.size())), pages);
  for (int axis = 0; axis < 3; ++axis) {
    const std::string key = std::string("PhysicalSize") + "XYZ"[axis];
    const double unit = value(key + "Unit").empty() ? 1e-3 : millimetres(value(key + "Unit"));
    if (const double size = positive(value(key), 0) * unit; size > 0) layout.voxel_size[axis] = size;
  }
  return layout;
}

}  // namespace

TiffLayout read_tiff_layout(const std::string& description, const TiffLayout& plain, std::array<float, 2> resolution) {
  if (description.starts_with("ImageJ=")) return read_imagej(description, plain, resolution);
  return description.find("<OME") == std::string::npos ? plain : read_ome(description, plain);
}

}  // namespace voxgrad::itk_bridge
