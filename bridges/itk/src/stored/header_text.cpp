#include "stored/header_text.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <map>
#include <set>

#include "fail.hpp"
#include "text/json.hpp"
#include "text/text.hpp"

namespace voxgrad::itk_bridge {
namespace {

[[noreturn]] void refuse_value(std::string_view field, std::string_view expected, std::string_view text) {
  fail("expected {} as its {}, but got {}", expected, field, data::json_text(std::string(text.substr(0, 80))));
}

}  // namespace

std::string trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
  return std::string(text.substr(0, text.find_last_not_of(blanks) + 1));
}

std::vector<std::string_view> split_words(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> words;
  for (std::size_t start = 0; (start = text.find_first_not_of(separators, start)) != std::string_view::npos;) {
    start += words.emplace_back(text.substr(start, text.find_first_of(separators, start) - start)).size();
  }
  return words;
}

std::optional<double> parse_number(std::string_view word) {
  if (word.starts_with('+')) word.remove_prefix(1);
  double value = 0;
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), value);
  return error == std::errc() && end == word.data() + word.size() ? std::optional(value) : std::nullopt;
}

std::vector<double> parse_numbers(std::string_view field, std::string_view text, std::string_view separators) {
  std::vector<double> values;
  for (const std::string_view word : split_words(text, separators)) {
    values.push_back(parse_number(word).value_or(NAN));
    if (!std::isfinite(values.back())) refuse_value(field, "numbers", text);
  }
  return values;
}

double number_or(double otherwise, std::string_view field, std::string_view text) {
  const std::vector<double> values = parse_numbers(field, text);
  if (values.size() > 1) refuse_value(field, "one number", text);
  return values.empty() ? otherwise : values[0];
}

std::int64_t count_or(std::int64_t otherwise, std::string_view field, std::string_view text) {
  if (trimmed(text).empty()) return otherwise;
  const double value = number_or(0, field, text);
  if (value < 0 || value > 0x1p40 || value != std::floor(value)) refuse_value(field, "a whole number", text);
  return static_cast<std::int64_t>(value);
}

std::optional<double> millimetres_in(const std::string& unit) {
  static const std::set<std::string> no_length = {"", "?", "pixel", "px", "voxel", "unit", "reference frame"};
  // The micro sign comes in UTF-8, as the Greek letter, in Latin-1, and as ImageJ escapes it. So does the ångström.
  static const std::map<std::string, double> lengths = {
      {"pm", 1e-9},       {"picometer", 1e-9}, {"Å", 1e-7},          {"\u212B", 1e-7}, {"\xC5", 1e-7},
      {"\\u00c5", 1e-7},  {"\\u212b", 1e-7},   {"angstrom", 1e-7},   {"nm", 1e-6},     {"nanometer", 1e-6},
      {"um", 1e-3},       {"µm", 1e-3},        {"\u03BCm", 1e-3},    {"\xB5m", 1e-3},  {"\\u00b5m", 1e-3},
      {"\\u03bcm", 1e-3}, {"micron", 1e-3},    {"micrometer", 1e-3}, {"mm", 1},        {"millimeter", 1},
      {"cm", 10},         {"centimeter", 10},  {"dm", 100},          {"m", 1000},      {"meter", 1000},
      {"km", 1e6},        {"thou", 0.0254},    {"pt", 25.4 / 72},    {"in", 25.4},     {"inch", 25.4},
      {"inche", 25.4},    {"ft", 304.8}};
  std::string name = data::lower_case(trimmed(unit));
  if (name.size() > 3 && name.ends_with('s')) name.pop_back();
  if (name.ends_with("metre")) name.replace(name.size() - 2, 2, "er");
  if (no_length.contains(name)) return std::nullopt;
  if (!lengths.contains(name)) refuse_value("unit", "a length, such as mm or um,", unit);
  return lengths.at(name);
}

}  // namespace voxgrad::itk_bridge
