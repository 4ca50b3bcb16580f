#include "text_table.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace voxgrad {

std::string TextTable::text() const {
  std::vector<std::string> titles;
  std::vector<std::size_t> widths;
  for (const Column& column : columns_) {
    std::size_t width = 0;
    for (const auto& row : rows_) width = std::max(width, row[titles.size()].size());
    widths.push_back(width == 0 ? 0 : std::max(width, column.title.size()));
    titles.push_back(column.title);
  }

  std::string text;
  const auto add_line = [&](const std::vector<std::string>& cells) {
    std::string line;
    for (std::size_t i = 0; i < cells.size(); ++i) {
      if (widths[i] == 0) continue;
      line += columns_[i].align == Align::Left ? fmt::format("{:<{}}  ", cells[i], widths[i])
                                               : fmt::format("{:>{}}  ", cells[i], widths[i]);
    }
    text += line.substr(0, line.find_last_not_of(' ') + 1) + "\n";
  };
  if (!rows_.empty()) add_line(titles);
  for (const auto& row : rows_) add_line(row);
  return text;
}

std::string with_commas(std::int64_t count) {
  return count < 1000 ? std::to_string(count) : fmt::format("{},{:03}", with_commas(count / 1000), count % 1000);
}

std::string join_numbers(const std::vector<double>& numbers, const char* separator, const char* format) {
  std::string text;
  for (const double number : numbers)
    text += (text.empty() ? "" : separator) + fmt::format(fmt::runtime(format), number);
  return text;
}

}  // namespace voxgrad
