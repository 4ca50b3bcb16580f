#include "text/csv_table.hpp"

#include <algorithm>
#include <cmath>
#include <fstream>
#include <locale>
#include <sstream>

#include "fail.hpp"
#include "text/json.hpp"
#include "text/text.hpp"

namespace voxgrad::data {
namespace {

using Row = CsvTable::Row;

std::string read_utf8(const std::filesystem::path& path) {
  std::ifstream in(path, std::ios::binary);
  if (std::error_code unreadable; !std::filesystem::is_regular_file(path, unreadable) || !in) {
    fail("{}: expected a CSV file, but there is none that can be read", path.string());
  }
  std::ostringstream bytes;
  bytes << in.rdbuf();
  std::string text = bytes.str();
  if (text.find('\0') != std::string::npos || as_utf8(text) != text) {
    fail(R"({}: is not text in UTF-8; in a spreadsheet, save it as "CSV UTF-8")", path.string());
  }
  return text.starts_with("\xEF\xBB\xBF") ? text.substr(3) : text;
}

/// The cell without the spaces around it, of which a no-break space is one.
std::string trimmed(std::string_view cell) {
  for (std::size_t before = 0; before != cell.size();) {
    before = cell.size();
    for (const std::string_view space : {" ", "\t", "\r", "\n", "\xC2\xA0", "\xE2\x80\x8B"}) {
      if (cell.starts_with(space)) cell.remove_prefix(space.size());
      if (cell.ends_with(space)) cell.remove_suffix(space.size());
    }
  }
  return std::string(cell);
}

/// Takes a cell off the front of the text, up to the next delimiter or the end of a line. In quotation marks a cell may
/// hold those too, and "" stands for one mark. There is no cell if a mark is anywhere else, or is never closed.
std::optional<std::string> take_cell(std::string_view& text, char delimiter) {
  const auto take_until = [&](std::size_t end) {
    const std::string_view taken = text.substr(0, end);
    text.remove_prefix(taken.size());
    return taken;
  };
  const std::string_view spaces = delimiter == '\t' ? " " : " \t";
  const std::string ends = {delimiter, '\r', '\n'};
  take_until(text.find_first_not_of(spaces));
  if (!text.starts_with('"')) {
    const std::string_view cell = take_until(text.find_first_of(ends));
    return cell.find('"') == std::string_view::npos ? std::optional(trimmed(cell)) : std::nullopt;
  }
  std::string cell;
  for (; text.starts_with('"'); cell += take_until(1)) {
    take_until(1);
    cell += take_until(text.find('"'));
    if (text.empty()) return std::nullopt;
  }
  cell.pop_back();  // the closing mark
  const bool is_alone = take_until(text.find_first_of(ends)).find_first_not_of(spaces) == std::string_view::npos;
  return is_alone ? std::optional(trimmed(cell)) : std::nullopt;
}

/// A line ends in \n, \r\n or \r.
std::int64_t count_line_ends(std::string_view text) {
  std::int64_t count = 0;
  for (; !text.empty(); text.remove_prefix(1))
    count += text[0] == '\n' || (text[0] == '\r' && !text.starts_with("\r\n"));
  return count;
}

struct ParsedRows {
  std::vector<Row> rows = {};                   // none is empty, or ends in an empty cell
  std::optional<std::int64_t> wrong_line = {};  // where the row starts whose quotation mark has stopped the parser
};

ParsedRows parse_rows(std::string_view text, char delimiter) {
  ParsedRows parsed;
  for (std::int64_t line = 1; !text.empty();) {
    const std::string_view before = text;
    Row row = {.line = line};
    for (bool has_more = true; has_more;) {
      const std::optional<std::string> cell = take_cell(text, delimiter);
      if (!cell) return {.rows = parsed.rows, .wrong_line = line};
      row.cells.push_back(*cell);
      has_more = text.starts_with(delimiter);
      if (!text.empty()) text.remove_prefix(text.starts_with("\r\n") ? 2 : 1);
    }
    while (!row.cells.empty() && row.cells.back().empty()) row.cells.pop_back();
    if (!row.cells.empty()) parsed.rows.push_back(row);
    line += count_line_ends(before.substr(0, before.size() - text.size()));
  }
  return parsed;
}

/// Whether the comma of "1,234" may as well set off thousands.
bool may_be_thousands(const std::string& number) {
  const std::size_t first = number.find_first_not_of("+-");
  const std::size_t comma = number.find(',');
  return comma != std::string::npos && comma + 4 == number.size() && comma - first <= 3 && number[first] != '0';
}

}  // namespace

CsvTable::CsvTable(std::filesystem::path path, const std::string& known_column) : path_(std::move(path)) {
  const std::string text = read_utf8(path_);
  const auto is_header = [&](const Row& row) { return is_one_of(known_column, row.cells); };
  for (const char delimiter : {',', ';', '\t'}) {
    const ParsedRows parsed = parse_rows(text, delimiter);
    const auto header = std::ranges::find_if(parsed.rows, is_header);
    if (header == parsed.rows.end()) continue;
    if (parsed.wrong_line) {
      fail("{}: line {}: a quotation mark is out of place, or is never closed", path_.string(), *parsed.wrong_line);
    }
    delimiter_ = delimiter;
    header_ = header->cells;
    rows_.assign(header + 1, parsed.rows.end());
    break;
  }
  if (header_.empty()) {
    fail(
        R"({}: expected a header with the column "{}" between commas, semicolons or tabs, but the file starts with "{}")",
        path_.string(), known_column,
        printable(as_utf8(text.substr(0, std::min<std::size_t>(text.find_first_of("\r\n"), 200)))));
  }
  for (Row& row : rows_) {
    if (row.cells.size() > header_.size()) {
      fail("{}: line {}: has {} cells, but the header has {}; put quotation marks around a cell that holds a '{}'",
           path_.string(), row.line, row.cells.size(), header_.size(), delimiter_);
    }
    row.cells.resize(header_.size());
  }
}

std::vector<std::string> CsvTable::column(const std::string& name) const {
  const bool is_exact = std::ranges::find(header_, name) != header_.end();
  const auto matches = [&](const std::string& cell) { return is_exact ? cell == name : is_one_of(name, {cell}); };
  if (const auto count = std::ranges::count_if(header_, matches); count != 1) {
    fail(R"({}: expected one column "{}", but it has {}, among: {})", path_.string(), name, count,
         printable(short_list(header_)));
  }
  const auto place = std::ranges::find_if(header_, matches) - header_.begin();
  std::vector<std::string> cells(rows_.size());
  std::ranges::transform(rows_, cells.begin(), [&](const Row& row) { return row.cells[place]; });
  return cells;
}

std::vector<std::string> CsvTable::filled_column(const std::string& name) const {
  std::vector<std::string> cells = column(name);
  if (const auto empty = std::ranges::find(cells, ""); empty != cells.end())
    refuse(empty - cells.begin(), name, "is empty");
  return cells;
}

std::vector<double> CsvTable::numbers(const std::string& name) const {
  const std::vector<std::string> cells = filled_column(name);
  const auto has = [](const std::string& cell, char mark) { return cell.find(mark) != std::string::npos; };
  const bool has_points = std::ranges::any_of(cells, [&](const std::string& cell) { return has(cell, '.'); });
  // Spreadsheets put semicolons between cells where the comma is the decimal mark.
  const bool has_decimal_commas = delimiter_ == ';' || std::ranges::any_of(cells, [&](const std::string& cell) {
                                    return has(cell, ',') && !may_be_thousands(cell);
                                  });
  std::vector<double> values;
  for (const std::string& cell : cells) {
    const std::optional<double> value = parse_decimal(cell);
    if (!value)
      refuse(values.size(), name, fmt::format(R"(expected a plain number, such as 1234.5, but got "{}")", cell));
    if (has(cell, ',') && (has_points || !has_decimal_commas)) {
      refuse(values.size(), name,
             fmt::format(
                 R"(the comma of "{}" may set off decimals or thousands; write the column with decimal points alone)",
                 cell));
    }
    values.push_back(value.value_or(0));
  }
  return values;
}

void CsvTable::refuse(std::size_t row, const std::string& name, const std::string& why) const {
  fail(R"({}: line {}, column "{}": {})", path_.string(), rows_[row].line, name, printable(why));
}

std::optional<double> parse_decimal(std::string text) {
  std::ranges::replace(text, ',', '.');
  std::istringstream in(text);
  in.imbue(std::locale::classic());
  double value = 0;
  return in >> value && in.eof() && std::isfinite(value) ? std::optional(value) : std::nullopt;
}

}  // namespace voxgrad::data
