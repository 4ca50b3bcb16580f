// A CSV file with a header, as spreadsheets save it.
#pragma once
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace voxgrad::data {

class CsvTable {
 public:
  struct Row {
    std::int64_t line = 0;
    std::vector<std::string> cells = {};
  };

  /// The header is the first row that has a cell `known_column`, with commas, semicolons or tabs between the cells.
  /// What is above it is left out, and so are empty rows.
  CsvTable(std::filesystem::path path, const std::string& known_column);

  std::size_t size() const { return rows_.size(); }
  /// Names match in any letter case, and with any spaces or punctuation, unless one matches exactly.
  std::vector<std::string> column(const std::string& name) const;
  /// The same, but an empty cell is an error.
  std::vector<std::string> filled_column(const std::string& name) const;
  /// A column of finite numbers, with decimal points or decimal commas.
  std::vector<double> numbers(const std::string& name) const;

  /// Throws an error that names the file, the line and the column.
  [[noreturn]] void refuse(std::size_t row, const std::string& name, const std::string& why) const;

 private:
  std::filesystem::path path_;
  char delimiter_ = ',';
  std::vector<std::string> header_;
  std::vector<Row> rows_;
};

/// The finite number that the text is, with a point or a comma before its decimals.
std::optional<double> parse_decimal(std::string text);

}  // namespace voxgrad::data
