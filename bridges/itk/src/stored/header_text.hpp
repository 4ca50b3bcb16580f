// The numbers and the units that headers hold as text.
#pragma once
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace voxgrad::itk_bridge {

inline constexpr std::string_view blanks = " \t\r\n";

std::string trimmed(std::string_view text);
/// The pieces of `text` between any of the separators, without the empty ones.
std::vector<std::string_view> split_words(std::string_view text, std::string_view separators = blanks);

/// A decimal number in any locale, or nothing if the word holds anything else.
std::optional<double> parse_number(std::string_view word);
/// A list of finite numbers. Errors say that it is the value of `field`.
std::vector<double> parse_numbers(std::string_view field, std::string_view text, std::string_view separators = blanks);
/// One finite number, or `otherwise` if the text is empty.
double number_or(double otherwise, std::string_view field, std::string_view text);
/// One whole number from 0 to 2^40, or `otherwise` if the text is empty.
std::int64_t count_or(std::int64_t otherwise, std::string_view field, std::string_view text);

/// The length of a unit in millimetres. It is nothing for no unit, or for "pixel". Throws for a name that is unknown.
std::optional<double> millimetres_in(const std::string& unit);

}  // namespace voxgrad::itk_bridge
