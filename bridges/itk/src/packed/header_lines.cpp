#include "packed/header_lines.hpp"

#include <fmt/printf.h>

#include "fail.hpp"
#include "stored/header_text.hpp"
#include "text/text.hpp"

namespace voxgrad::itk_bridge {
namespace {

namespace fs = std::filesystem;

constexpr std::int64_t max_header_bytes = 16 << 20;
constexpr std::int64_t max_data_files = 1 << 20;

}  // namespace

std::ifstream open_regular_file(const fs::path& file) {
  std::error_code error;
  static_cast<void>(fs::file_size(file, error));  // which fails for a folder, and for a pipe that would block
  if (error) fail("cannot open {}: {}", data::printable(file.string()), error.message());
  std::ifstream in(file, std::ios::binary);
  if (!in) fail("cannot open {}: {}", data::printable(file.string()), std::generic_category().message(errno));
  return in;
}

HeaderLines::HeaderLines(const fs::path& file) : folder_(file.parent_path()), in_(open_regular_file(file)) {}

std::optional<std::string> HeaderLines::next() {
  std::string line;
  for (int byte = 0; (byte = in_.rdbuf()->sbumpc()) != EOF; line += static_cast<char>(byte)) {
    if (++position_ > max_header_bytes) fail("its header does not end within {} bytes", max_header_bytes);
    if (byte == '\n') return line.ends_with('\r') ? line.substr(0, line.size() - 1) : line;
  }
  return line.empty() ? std::nullopt : std::optional(line);
}

std::vector<fs::path> HeaderLines::data_files(const std::string& value, std::int64_t slices) {
  const std::vector<std::string_view> words = split_words(value);
  std::vector<fs::path> files;
  if (!words.empty() && words[0] == "LIST") {
    while (const std::optional<std::string> name = next()) {
      if (!trimmed(*name).empty()) files.push_back(folder_ / trimmed(*name));
    }
    return files;
  }
  std::size_t numbers = 0;
  while (numbers + 1 < words.size() && parse_number(words[words.size() - 1 - numbers])) ++numbers;
  std::error_code unreadable;
  if (value.find('%') == std::string::npos || fs::exists(folder_ / value, unreadable) || (numbers < 2 && slices == 0)) {
    return {folder_ / value};
  }
  const auto number_at = [&](std::size_t i) { return i < numbers ? words[words.size() - numbers + i] : ""; };
  const std::string pattern =
      trimmed(value.substr(0, numbers == 0 ? value.size() : number_at(0).data() - value.data()));
  const std::size_t width = pattern.find('%') + 1;
  const std::size_t letter = pattern.find_first_not_of("0123456789.", width);
  const std::int64_t first = count_or(1, "first file's number", number_at(0));
  const std::int64_t last = count_or(first + slices - 1, "last file's number", number_at(1));
  const std::int64_t step =
      count_or(1, "step between files", number_at(2).substr(number_at(2).starts_with('-') ? 1 : 0));
  if (letter > width + 3 || pattern[letter] != 'd' || step == 0 || std::abs(last - first) / step > max_data_files) {
    fail("expected a name with one %d, and the numbers of up to {} data files", max_data_files);
  }
  for (std::int64_t i = 0; i <= std::abs(last - first); i += step) {
    const std::string number =
        fmt::sprintf(pattern.substr(width - 1, letter + 2 - width), first + (first > last ? -i : i));
    files.push_back(folder_ / (pattern.substr(0, width - 1) + number + pattern.substr(letter + 1)));
  }
  return files;
}

}  // namespace voxgrad::itk_bridge
