#include "tiff/stack.hpp"

#include <algorithm>
#include <map>

#include "fail.hpp"
#include "folders/scan_files.hpp"
#include "log.hpp"
#include "packed/header_lines.hpp"
#include "text/json.hpp"
#include "text/text.hpp"
#include "tiff/page.hpp"

namespace voxgrad::itk_bridge {
namespace {

using std::uint16_t;
using std::uint32_t;

/// nnU-Net keeps the spacing of CASE.tif, or of CASE_0000.tif, in CASE.json beside it, as {"spacing": [z, y, x]}.
std::optional<std::array<double, 3>> spacing_beside(const std::filesystem::path& path) {
  const std::string stem = data::scan_stem(path);
  const std::string bare = data::lower_case(stem).ends_with(".ome") ? stem.substr(0, stem.size() - 4) : stem;
  const std::optional<data::ChannelName> channel = data::split_channel(bare);
  for (const std::string& name : {stem, bare, channel ? channel->name : bare}) {
    const std::filesystem::path file = path.parent_path() / (name + ".json");
    if (!std::filesystem::exists(file)) continue;
    const data::Json json = data::Json::read(file);
    const std::optional<data::Json> spacing = json.is_object() ? json.find({"spacing"}) : std::nullopt;
    if (!spacing) continue;
    const std::vector<data::Json> sides = spacing->items(3, 3);
    return std::array{sides[2].number(1e-12, 1e12), sides[1].number(1e-12, 1e12), sides[0].number(1e-12, 1e12)};
  }
  return std::nullopt;
}

}  // namespace

TiffStack::TiffStack(const std::filesystem::path& path)
    : stream_(open_regular_file(path)), file_(*stream_.rdbuf(), "r") {
  const char* const description = file_.field<const char*>(TIFFTAG_IMAGEDESCRIPTION);
  pages_ = {.samples = file_.field<uint16_t>(TIFFTAG_SAMPLESPERPIXEL),
            .rows = file_.field<uint32_t>(TIFFTAG_IMAGELENGTH),
            .columns = file_.field<uint32_t>(TIFFTAG_IMAGEWIDTH),
            .description = description == nullptr ? "" : description,
            .resolution = {file_.field<float>(TIFFTAG_XRESOLUTION), file_.field<float>(TIFFTAG_YRESOLUTION)}};
  const TiffFile::Extras extras = file_.read_extras();
  for (const std::string& text : extras.descriptions) {
    if (text.starts_with("{\"shape\"")) pages_.description = text;
  }
  const std::map<std::int64_t, double> units = {{RESUNIT_INCH, 25.4}, {RESUNIT_CENTIMETER, 10}, {4, 1}, {5, 0.001}};
  if (units.contains(extras.resolution_unit) && pages_.resolution[0] > 0)
    pages_.unit = units.at(extras.resolution_unit);
  find_pages();
  layout_ = read_tiff_layout(pages_);
  count_values(header().shape);

  if (const auto spacing = spacing_beside(path)) {
    layout_.spacing = *spacing;
    layout_.has_unit = true;
  } else if (layout_.lacks_slice_spacing && layout_.slices > 1 && layout_.spacing[0] != layout_.spacing[2]) {
    log_warning_once(
        fmt::format("{}: gives the size of a pixel, but not the distance between slices, which is taken as {} mm",
                    path.string(), layout_.spacing[2]));
  }
}

// Thumbnails and transparency masks are left out. Pages that all have a number of their own are put in that order.
void TiffStack::find_pages() {
  TIFF* const tiff = file_.get();
  std::map<uint16_t, std::uint64_t> by_number;
  uint16_t stated_count = 0;
  while (true) {
    if ((file_.field<uint32_t>(TIFFTAG_SUBFILETYPE) & (FILETYPE_REDUCEDIMAGE | FILETYPE_MASK)) == 0 ||
        page_offsets_.empty()) {
      if (file_.field<uint16_t>(TIFFTAG_SAMPLESPERPIXEL) != pages_.samples ||
          file_.field<uint32_t>(TIFFTAG_IMAGELENGTH) != pages_.rows ||
          file_.field<uint32_t>(TIFFTAG_IMAGEWIDTH) != pages_.columns) {
        fail("its pages differ in size, so they are no stack");
      }
      page_offsets_.push_back(TIFFCurrentDirOffset(tiff));
      if (uint16_t number = 0; TIFFGetField(tiff, TIFFTAG_PAGENUMBER, &number, &stated_count) != 0) {
        by_number[number] = page_offsets_.back();
      }
    }
    if (TIFFLastDirectory(tiff) != 0) break;
    file_.check(TIFFReadDirectory(tiff) == 1,
                fmt::format("is truncated or damaged after page {}", page_offsets_.size()));
  }
  pages_.count = std::ssize(page_offsets_);
  if (std::ssize(by_number) < pages_.count || pages_.count == 1) return;
  if (stated_count > pages_.count)
    fail("says that it has {} pages, but only {} can be found", stated_count, pages_.count);
  std::ranges::transform(by_number, page_offsets_.begin(), [](const auto& entry) { return entry.second; });
}

VolumeHeader TiffStack::header() const {
  return {{pages_.samples * std::ssize(layout_.pages) / layout_.slices, layout_.slices, pages_.rows, pages_.columns},
          {.spacing = layout_.spacing, .unit = layout_.has_unit ? LengthUnit::Millimeter : LengthUnit::Unknown}};
}

Tensor TiffStack::read(DType dtype) {
  VolumeBuilder volume(header().shape, dtype);
  for (std::int64_t i = 0; i < std::ssize(layout_.pages); ++i) {
    file_.check(TIFFSetSubDirectory(file_.get(), page_offsets_[layout_.pages[i]]) == 1, "has a damaged page");
    read_page(file_, pages_, layout_, {.channel = i / layout_.slices * pages_.samples, .slice = i % layout_.slices},
              volume);
  }
  return volume.finish();
}

}  // namespace voxgrad::itk_bridge
