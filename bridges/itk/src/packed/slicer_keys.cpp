#include "packed/slicer_keys.hpp"

#include <array>

#include "fail.hpp"
#include "stored/header_text.hpp"
#include "text/json.hpp"
#include "text/text.hpp"

namespace voxgrad::itk_bridge {
namespace {

/// The value of a key has "\n" for a line end, and "\\" for a backslash.
std::string escaped(const std::string& value) {
  std::string text;
  for (const char c : value) text += c == '\n' ? "\\n" : c == '\\' ? "\\\\" : std::string(1, c);
  return data::printable(text);
}

std::string unescaped(const std::string& text) {
  std::string value;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const bool is_escape = text[i] == '\\' && (text[i + 1] == 'n' || text[i + 1] == '\\');
    value += !is_escape ? text[i] : text[++i] == 'n' ? '\n' : '\\';
  }
  return value;
}

}  // namespace

std::optional<std::vector<MaskSegment>> find_segments(std::map<std::string, std::string> keys) {
  const auto first_key = keys.lower_bound("Segmentation_");
  const bool is_marked = first_key != keys.end() && first_key->first.starts_with("Segmentation_");
  for (const char* key : {"Segmentation_MasterRepresentation", "Segmentation_SourceRepresentation"}) {
    if (keys[key].starts_with("Fractional")) fail("is a fractional label map; save it as a binary one");
  }
  std::vector<MaskSegment> segments;
  for (std::int64_t i = 0; keys.contains(fmt::format("Segment{}_Name", i)); ++i) {
    const auto value = [&](const char* key) { return keys[fmt::format("Segment{}_{}", i, key)]; };
    // Before Slicer 4.11, each segment had a layer to itself, and neither of these keys.
    const bool shares_layers = !value("LabelValue").empty();
    segments.push_back({.name = data::as_utf8(unescaped(trimmed(value("Name")))),
                        .layer = count_or(shares_layers ? 0 : i, "segment's layer", value("Layer")),
                        .value = static_cast<std::int32_t>(count_or(1, "segment's value", value("LabelValue")))});
  }
  return is_marked || !segments.empty() ? std::optional(segments) : std::nullopt;
}

std::string segment_keys(const LabelNames& names, Int3 size) {
  // Okabe and Ito's colours, which stay apart for the colour-blind.
  constexpr std::array colours = {"0.9 0.62 0", "0.34 0.71 0.91", "0 0.62 0.45",  "0.94 0.89 0.26",
                                  "0 0.45 0.7", "0.84 0.37 0",    "0.8 0.47 0.65"};
  std::string keys;
  std::size_t i = 0;
  for (const auto& [label, name] : names) {
    if (label <= 0) continue;
    keys += fmt::format(
        "Segment{0}_ID:=Segment_{1}\nSegment{0}_Name:={2}\nSegment{0}_Layer:=0\nSegment{0}_LabelValue:={1}\n"
        "Segment{0}_Color:={3}\nSegment{0}_Extent:=0 {4} 0 {5} 0 {6}\n",
        i, label, escaped(name), colours[i % colours.size()], size.w - 1, size.h - 1, size.d - 1);
    ++i;
  }
  if (keys.empty()) return keys;
  return keys + "Segmentation_MasterRepresentation:=Binary labelmap\nSegmentation_ReferenceImageExtentOffset:=0 0 0\n";
}

}  // namespace voxgrad::itk_bridge
