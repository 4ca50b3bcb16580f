// Users' names as text in each kind of output, whatever characters they hold.
#pragma once
#include <string>
#include <string_view>
#include <vector>

namespace voxgrad::segment {

/// A quoted CSV field that a spreadsheet does not take for a formula.
std::string csv_text(std::string_view text);
/// For the content of an HTML element, or a quoted attribute.
std::string html_text(std::string_view text);
/// Without control characters, for a terminal.
std::string printable(std::string_view text);

/// With A to Z as a to z.
std::string lower_case(std::string text);

/// `value` with so many decimals, or `missing` if it is NaN.
std::string fixed(double value, int decimals, std::string_view missing = "");

std::string join(const std::vector<std::string>& parts, std::string_view separator);

}  // namespace voxgrad::segment
