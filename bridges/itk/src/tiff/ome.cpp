// The elements and their defaults are those of the OME-TIFF specification. Expat parses the XML.
#include <expat.h>

#include <algorithm>
#include <map>
#include <memory>

#include "fail.hpp"
#include "stored/header_text.hpp"
#include "text/text.hpp"
#include "tiff/layout.hpp"

namespace voxgrad::itk_bridge {
namespace {

struct XmlElement {
  std::map<std::string, std::string> attributes;

  std::string text(const std::string& key) const { return attributes.contains(key) ? attributes.at(key) : ""; }
  std::int64_t count(const std::string& key, std::int64_t otherwise) const {
    return count_or(otherwise, key, text(key));
  }
};

/// The elements of a document, by their names without a namespace.
using XmlElements = std::map<std::string, std::vector<XmlElement>>;

XmlElements parse_xml(const std::string& xml) {
  XmlElements elements;
  const std::unique_ptr<XML_ParserStruct, decltype(&XML_ParserFree)> parser(XML_ParserCreate(nullptr), XML_ParserFree);
  XML_SetUserData(parser.get(), &elements);
  XML_SetStartElementHandler(parser.get(), [](void* all, const char* name, const char** attributes) {
    const std::string full = name;
    XmlElement& element = (*static_cast<XmlElements*>(all))[full.substr(full.find(':') + 1)].emplace_back();
    for (; *attributes != nullptr; attributes += 2) element.attributes[attributes[0]] = attributes[1];
  });
  if (XML_Parse(parser.get(), xml.data(), static_cast<int>(xml.size()), /*isFinal=*/1) != XML_STATUS_OK) {
    fail("its OME description is damaged: {}", XML_ErrorString(XML_GetErrorCode(parser.get())));
  }
  return elements;
}

/// The page of each plane, with the planes in the order of `axes`. Each TiffData element gives a run of them.
std::vector<std::int64_t> find_planes(const std::vector<XmlElement>& runs, const PageAxes& axes, std::int64_t planes,
                                      std::int64_t pages) {
  std::vector<std::int64_t> page_of(planes, -1);
  for (const XmlElement& run : runs.empty() ? std::vector<XmlElement>(1) : runs) {
    std::int64_t plane = 0;
    for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
      plane = plane * axis->second + std::min(run.count(std::string("First") + axis->first, 0), planes);
    }
    const std::int64_t first = run.count("IFD", 0);
    const std::int64_t length = run.count("PlaneCount", run.text("IFD").empty() ? pages : 1);
    for (std::int64_t i = 0; i < length && plane + i < planes && first + i < pages; ++i) {
      if (std::exchange(page_of[plane + i], first + i) >= 0) fail("its OME description gives a plane twice");
    }
  }
  if (const std::int64_t missing = std::ranges::count(page_of, -1); missing > 0) {
    fail("its OME description promises {} planes, but {} of them are missing", planes, missing);
  }
  return page_of;
}

void check_is_one_image(XmlElements& elements) {
  if (const std::size_t images = elements["Pixels"].size(); images != 1) {
    fail(
        "expected an OME description of one image, but it has {}; save each image, with its description, as a file "
        "of its own",
        images);
  }
  for (const XmlElement& file : elements["UUID"]) {
    if (file.text("FileName") == elements["UUID"][0].text("FileName")) continue;
    fail("is one of several files of an OME image; save the image as one file");
  }
  if (!elements["ModuloAlongZ"].empty()) fail("has a further axis folded into its slices, by OME's ModuloAlongZ");
}

}  // namespace

TiffLayout read_ome(const TiffPages& pages) {
  XmlElements elements = parse_xml(pages.description);
  check_is_one_image(elements);
  const XmlElement& pixels = elements["Pixels"][0];
  if (pixels.count("SizeX", pages.columns) != pages.columns || pixels.count("SizeY", pages.rows) != pages.rows) {
    fail("its pages do not have the size that its OME description gives");
  }
  const std::string order = pixels.text("DimensionOrder");
  if (!order.starts_with("XY") || !std::ranges::is_permutation(order, std::string_view("XYZCT"))) {
    fail("expected a DimensionOrder such as XYZCT, but got \"{}\"", data::printable(order));
  }
  PageAxes axes;
  double planes = 1;
  for (const char letter : order.substr(2)) {
    // SizeC also counts the samples of each pixel, as in RGB.
    const std::int64_t size = pixels.count(std::string("Size") + letter, 1) / (letter == 'C' ? pages.samples : 1);
    planes *= static_cast<double>(axes.emplace_back(letter, std::max<std::int64_t>(size, 1)).second);
  }
  // Pages that no TiffData names are no part of the image. Without any TiffData, there must be none.
  const bool may_leave_pages = planes < pages.count && !elements["TiffData"].empty();
  TiffLayout layout = arrange_pages(axes, may_leave_pages ? static_cast<std::int64_t>(planes) : pages.count);
  const std::vector<std::int64_t> page_of =
      find_planes(elements["TiffData"], axes, std::ssize(layout.pages), pages.count);
  for (std::int64_t& page : layout.pages) page = page_of[page];

  for (int axis = 0; axis < 3; ++axis) {
    const std::string key = std::string("PhysicalSize") + "XYZ"[axis];
    const double size = number_or(0, key, pixels.text(key));
    const std::optional<double> unit =
        pixels.text(key + "Unit").empty() ? 1e-3 : millimetres_in(pixels.text(key + "Unit"));
    layout.spacing[axis] = (size > 0 ? size : 1) * unit.value_or(1);
    layout.has_unit |= size > 0 && unit;
    layout.lacks_slice_spacing = layout.has_unit && size <= 0;
  }
  if (!layout.has_unit) layout.spacing = {1, 1, 1};
  return layout;
}

}  // namespace voxgrad::itk_bridge
