// Turns the names that users give to cases and labels into safe text for each kind of output.
#pragma once
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace voxgrad::data {

/// A quoted CSV field that a spreadsheet does not take for a formula.
std::string csv_text(std::string_view text);
/// The text escaped for the content of an HTML element, or for a quoted attribute.
std::string html_text(std::string_view text);
/// The text with '?' for each control character, so that it is safe to show on a terminal.
std::string printable(std::string_view text);

/// The text with A to Z changed to a to z.
std::string lower_case(std::string text);
/// The text in lower case, without spaces and punctuation, so that "Channel names" and "channel_names" are equal.
std::string simplified(std::string text);
/// Whether the word equals one of the names, once both are simplified.
bool is_one_of(const std::string& word, const std::vector<std::string>& names);

std::optional<std::int32_t> parse_whole_number(std::string_view text);
/// `value` with this many decimals, or `missing` if it is NaN.
std::string fixed(double value, int decimals, std::string_view missing = "");

/// The first ten names, separated by commas, and then how many more there are.
std::string short_list(const std::vector<std::string>& names);

}  // namespace voxgrad::data
