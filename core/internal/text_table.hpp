// Columns of text, each as wide as its widest cell.
#pragma once
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

namespace voxgrad {

enum class Align { Left, Right };

class TextTable {
 public:
  struct Column {
    std::string title;
    Align align = Align::Left;
  };
  explicit TextTable(std::vector<Column> columns) : columns_(std::move(columns)) {}

  /// One cell for each column.
  void add_row(std::vector<std::string> cells) { rows_.push_back(std::move(cells)); }
  /// The titles, then a line for each row. A column whose cells are all empty is left out.
  std::string text() const;

 private:
  std::vector<Column> columns_;
  std::vector<std::vector<std::string>> rows_;
};

/// "1,516", for a count.
std::string with_commas(std::int64_t count);

/// Each number in the given format, such as "{:.4g}". `fmt::join` would compile all of fmt's code for floats again.
std::string join_numbers(const std::vector<double>& numbers, const char* separator, const char* format = "{}");

}  // namespace voxgrad
