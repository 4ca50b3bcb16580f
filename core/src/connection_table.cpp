#include <algorithm>
#include <ostream>
#include <string_view>
#include <voxgrad/connection_table.hpp>

#include "fail.hpp"

namespace voxgrad {
namespace {

void check_size(std::int64_t inputs, std::int64_t outputs) {
  if (inputs < 1 || outputs < 1 || inputs > ConnectionTable::max_cells / outputs) {
    fail("ConnectionTable: expected at least 1x1 and at most {} cells, but got {}x{}", ConnectionTable::max_cells,
         inputs, outputs);
  }
}

/// Appends the cells of one line of text.
void read_row(std::string_view line, std::int64_t number, std::vector<bool>& cells) {
  for (const char letter : line.substr(0, std::min(line.find("//"), line.find('#')))) {
    if (std::string_view(" \t,;").find(letter) != std::string_view::npos) continue;
    const std::size_t kind = std::string_view("Oo1Xx0").find(letter);
    if (kind == std::string_view::npos) {
      fail("ConnectionTable: expected O or X in line {}, but found {}", number,
           letter > ' ' && letter <= '~' ? fmt::format("'{}'", letter)
                                         : fmt::format("byte 0x{:02X}", static_cast<unsigned char>(letter)));
    }
    if (std::ssize(cells) == ConnectionTable::max_cells) {
      fail("ConnectionTable: the text has more than {} cells", ConnectionTable::max_cells);
    }
    cells.push_back(kind < 3);
  }
}

}  // namespace

ConnectionTable::ConnectionTable(std::int64_t inputs, std::int64_t outputs, std::vector<bool> cells)
    : inputs_(inputs), outputs_(outputs), cells_(std::move(cells)) {
  check_size(inputs, outputs);
  if (std::ssize(cells_) != inputs * outputs) {
    fail("ConnectionTable: {}x{} takes {} cells, but got {}", inputs, outputs, inputs * outputs, cells_.size());
  }
}

ConnectionTable::ConnectionTable(std::initializer_list<const char*> rows) {
  std::string text;
  for (const char* row : rows) text.append(row).push_back('\n');
  if (rows.size() > 0) *this = parse(text);
}

ConnectionTable ConnectionTable::parse(const std::string& text) {
  std::string_view rest = text;
  if (rest.starts_with("\xEF\xBB\xBF")) rest.remove_prefix(3);  // the byte-order mark that Windows editors write
  std::vector<bool> cells;
  std::int64_t rows = 0;
  for (std::int64_t number = 1; !rest.empty(); ++number) {
    const std::string_view line = rest.substr(0, rest.find_first_of("\r\n"));
    rest.remove_prefix(line.size());
    rest.remove_prefix(rest.starts_with("\r\n") ? 2 : std::min<std::size_t>(rest.size(), 1));

    const std::int64_t before = std::ssize(cells);
    read_row(line, number, cells);
    const std::int64_t length = std::ssize(cells) - before;
    if (length == 0) continue;
    if (rows > 0 && length != before / rows) {
      fail("ConnectionTable: line {} has {} cells, but the rows above have {}", number, length, before / rows);
    }
    ++rows;
  }
  if (rows == 0) fail("ConnectionTable: expected rows of O and X, but the text has none");
  const std::int64_t columns = std::ssize(cells) / rows;
  return {rows, columns, std::move(cells)};
}

ConnectionTable ConnectionTable::grouped(std::int64_t inputs, std::int64_t outputs, std::int64_t groups) {
  check_size(inputs, outputs);
  if (groups < 1 || inputs % groups != 0 || outputs % groups != 0) {
    fail("ConnectionTable::grouped: {} inputs and {} outputs do not divide into {} groups", inputs, outputs, groups);
  }
  std::vector<bool> cells(inputs * outputs);
  for (std::int64_t i = 0; i < inputs; ++i) {
    for (std::int64_t o = 0; o < outputs; ++o) cells[i * outputs + o] = i / (inputs / groups) == o / (outputs / groups);
  }
  return {inputs, outputs, std::move(cells)};
}

ConnectionTable ConnectionTable::random(std::int64_t inputs, std::int64_t outputs, std::int64_t fan_in,
                                        Generator& generator) {
  check_size(inputs, outputs);
  if (fan_in < 1 || fan_in > inputs) {
    fail("ConnectionTable::random: expected a fan-in from 1 to {}, but got {}", inputs, fan_in);
  }
  // Inputs are dealt like cards: the whole deck is used before it is shuffled again.
  std::vector<bool> cells(inputs * outputs);
  std::vector<std::int32_t> deck;
  for (std::int64_t o = 0; o < outputs; ++o) {
    for (std::int64_t dealt = 0; dealt < fan_in; ++dealt) {
      if (deck.empty()) {
        deck = randperm(inputs, generator).to_vector<std::int32_t>();
        std::stable_partition(deck.begin(), deck.end(), [&](std::int32_t i) -> bool { return cells[i * outputs + o]; });
      }
      cells[deck.back() * outputs + o] = true;
      deck.pop_back();
    }
  }
  return {inputs, outputs, std::move(cells)};
}

bool ConnectionTable::is_connected(std::int64_t input, std::int64_t output) const {
  if (empty()) return true;
  if (input < 0 || input >= inputs_ || output < 0 || output >= outputs_) {
    fail("ConnectionTable: input {} and output {} are not in a {}x{} table", input, output, inputs_, outputs_);
  }
  return cells_[input * outputs_ + output];
}

std::int64_t ConnectionTable::count() const { return std::count(cells_.begin(), cells_.end(), true); }

std::int64_t ConnectionTable::fan_in(std::int64_t output) const {
  std::int64_t connected = 0;
  for (std::int64_t i = 0; i < inputs_; ++i) connected += is_connected(i, output) ? 1 : 0;
  return connected;
}

Tensor ConnectionTable::to_tensor() const { return tensor(cells_, {inputs_, outputs_}); }

std::ostream& operator<<(std::ostream& out, const ConnectionTable& table) {
  if (table.empty()) return out << "fully connected\n";
  for (std::int64_t i = 0; i < table.inputs(); ++i) {
    for (std::int64_t o = 0; o < table.outputs(); ++o) {
      out << (table.is_connected(i, o) ? 'O' : 'X') << (o + 1 < table.outputs() ? ' ' : '\n');
    }
  }
  return out;
}

}  // namespace voxgrad
