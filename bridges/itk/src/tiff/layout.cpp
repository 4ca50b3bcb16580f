#include "tiff/layout.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <nlohmann/json.hpp>

#include "fail.hpp"
#include "stored/header_text.hpp"
#include "text/text.hpp"

namespace voxgrad::itk_bridge {
namespace {

double pixel_side(const TiffPages& pages, int axis) {
  return pages.resolution[axis] > 0 ? 1 / pages.resolution[axis] : 1;
}

/// The resolution tags say nothing of slices, so those are 1 mm apart or, for the pixels of a microscope, 1 micron.
TiffLayout with_resolution(TiffLayout layout, const TiffPages& pages) {
  if (!pages.unit || pages.resolution[0] <= 0 || pages.resolution[1] <= 0) return layout;
  for (const int axis : {0, 1}) layout.spacing[axis] = *pages.unit * pixel_side(pages, axis);
  layout.spacing[2] = layout.spacing[0] < 0.01 ? 0.001 : 1;
  layout.has_unit = layout.lacks_slice_spacing = true;
  return layout;
}

/// ImageJ's description is lines of "key=value".
TiffLayout read_imagej(const TiffPages& pages) {
  std::map<std::string, std::string> values;
  for (const std::string_view line : split_words(pages.description, "\r\n")) {
    values[trimmed(line.substr(0, line.find('=')))] = trimmed(line.substr(line.find('=') + 1));
  }
  const auto count = [&](const char* key) { return count_or(1, key, values[key]); };
  if (count("images") > pages.count) {
    fail("is an ImageJ stack of {} images, of which only {} can be found; save it as OME-TIFF or NRRD", count("images"),
         pages.count);
  }
  const bool is_plain = count("channels") == 1 && count("frames") == 1 && count("slices") == 1;
  std::map<char, std::int64_t> sizes = {
      {'c', count("channels")}, {'z', is_plain ? pages.count : count("slices")}, {'t', count("frames")}};
  std::string order = values["order"].empty() ? "czt" : data::lower_case(values["order"]);
  std::erase_if(order, [&](char letter) { return !sizes.contains(letter); });
  PageAxes axes;
  for (const char letter : order) axes.emplace_back(letter - 'a' + 'A', sizes[letter]);
  TiffLayout layout = arrange_pages(axes, pages.count);

  const std::optional<double> unit = values["unit"].empty() ? pages.unit : millimetres_in(values["unit"]);
  const auto unit_of = [&](const char* key) { return millimetres_in(values[key]).value_or(unit.value_or(1)); };
  const double depth = std::abs(number_or(1, "spacing", values["spacing"]));
  layout.spacing = {pixel_side(pages, 0) * unit.value_or(1), pixel_side(pages, 1) * unit_of("yunit"),
                    (depth > 0 ? depth : 1) * unit_of("zunit")};
  layout.has_unit = unit.has_value();

  // A calibration function. ImageJ stores signed 16-bit values with the straight line, which is number 0.
  if (values["cf"].empty()) return layout;
  if (values["cf"] != "0") fail("has a calibration function of ImageJ that is not a straight line; save it as 32-bit");
  layout.intercept = number_or(0, "c0", values["c0"]);
  layout.slope = number_or(1, "c1", values["c1"]);
  return layout;
}

/// tifffile's description is the array's shape, and perhaps the letters of its axes: {"shape": [2, 5, 6, 7]}.
std::optional<TiffLayout> read_shaped(const TiffPages& pages) {
  std::string text = pages.description;
  // Its early versions wrote "shape=(2,5,6,7)".
  if (text.starts_with("shape=(")) text = fmt::format("{{\"shape\": [{}]}}", text.substr(7, text.find(')') - 7));
  const auto json = nlohmann::json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (!json.is_object() || !json.contains("shape") || !json["shape"].is_array()) return std::nullopt;
  std::vector<std::int64_t> shape;
  for (const nlohmann::json& size : json["shape"]) shape.push_back(size.is_number_integer() ? size.get<int>() : 0);
  std::string letters = json.contains("axes") && json["axes"].is_string() ? json["axes"] : "";
  letters = letters.size() == shape.size() ? data::lower_case(letters) : std::string(shape.size(), '?');

  // The last axes are those of a page.
  PageAxes axes;
  double within_page = 1;
  for (std::size_t i = shape.size(); i-- > 0;) {
    const bool is_in_page = within_page < 1.0 * pages.samples * pages.rows * pages.columns;
    if (shape[i] == 1) continue;
    if (is_in_page ? letters[i] == 'z' : letters[i] == 'x' || letters[i] == 'y') {
      fail("stores its axes in the order {}, but only pages of Y and X can be read", data::printable(letters));
    }
    if (is_in_page) {
      within_page *= static_cast<double>(shape[i]);
    } else {
      axes.emplace_back(letters[i] == 'c' ? 'C' : letters[i] == 't' ? 'T' : 'Z', shape[i]);
    }
  }
  if (shape.size() == 3 && pages.samples > 1 && shape[0] == pages.samples && letters[0] == '?') {
    fail(
        "may be {} slices or the colours of one, since tifffile saves both alike; name its axes, or save it with "
        "photometric=\"minisblack\"",
        shape[0]);
  }
  if (axes.empty()) return std::nullopt;  // it was written a page at a time
  if (std::ranges::count(axes, 'Z', &PageAxes::value_type::first) > 1) {
    fail("has the shape {}, and does not say which axis holds the slices; name its axes, as in \"CZYX\"", shape);
  }
  return arrange_pages(axes, pages.count);
}

}  // namespace

TiffLayout arrange_pages(const PageAxes& axes, std::int64_t count) {
  std::map<char, std::int64_t> sizes = {{'C', 1}, {'Z', 1}, {'T', 1}};
  std::map<char, std::int64_t> steps;
  double promised = 1;
  for (const auto& [letter, size] : axes) {
    steps[letter] = static_cast<std::int64_t>(std::clamp<double>(promised, 0, count));
    sizes[letter] = std::max<std::int64_t>(size, 0);
    promised *= static_cast<double>(size);
  }
  if (promised != count || 1.0 * sizes['Z'] * sizes['C'] * sizes['T'] != count) {
    fail("its description promises {} slices of {} channels at {} time points, but it has {} pages", sizes['Z'],
         sizes['C'], sizes['T'], count);
  }
  TiffLayout layout = {.slices = sizes['Z']};
  for (std::int64_t t = 0; t < sizes['T']; ++t) {
    for (std::int64_t c = 0; c < sizes['C']; ++c) {
      for (std::int64_t z = 0; z < sizes['Z']; ++z)
        layout.pages.push_back(t * steps['T'] + c * steps['C'] + z * steps['Z']);
    }
  }
  return layout;
}

TiffLayout read_tiff_layout(const TiffPages& pages) {
  if (pages.description.starts_with("ImageJ=") || pages.description.starts_with("SCIFIO=")) return read_imagej(pages);
  const bool is_ome =
      pages.description.find("<OME") != std::string::npos || pages.description.find(":OME ") != std::string::npos;
  const std::optional<TiffLayout> described = is_ome ? read_ome(pages) : read_shaped(pages);
  if (described && described->has_unit) return *described;
  return with_resolution(described ? *described : arrange_pages({{'Z', pages.count}}, pages.count), pages);
}

}  // namespace voxgrad::itk_bridge
