#pragma once
#include <cstdint>
#include <initializer_list>
#include <iosfwd>
#include <string>
#include <vector>
#include <voxgrad/random.hpp>
#include <voxgrad/tensor.hpp>

namespace voxgrad {

/// Which input channels feed which output channels. As in tiny-dnn, rows are inputs and columns are outputs.
class ConnectionTable {
 public:
  /// The most cells that a table may have: 8192 by 8192.
  static constexpr std::int64_t max_cells = std::int64_t{1} << 26;

  /// The empty table: everything is connected, at any size.
  ConnectionTable() = default;
  /// From cells, row after row.
  ConnectionTable(std::int64_t inputs, std::int64_t outputs, std::vector<bool> cells);
  /// From rows of text, in which O is connected and X is not: `{"O X O", "X O O"}`.
  ConnectionTable(std::initializer_list<const char*> rows);

  /// From one row a line. Letter case, spaces, commas, semicolons and blank lines do not matter; 1 and 0 stand for
  /// O and X; `//` and `#` start a comment.
  static ConnectionTable parse(const std::string& text);
  /// The wiring of `groups`: equal blocks down the diagonal.
  static ConnectionTable grouped(std::int64_t inputs, std::int64_t outputs, std::int64_t groups);
  /// Each output reads `fan_in` different inputs, and the inputs are read equally often, give or take one.
  static ConnectionTable random(std::int64_t inputs, std::int64_t outputs, std::int64_t fan_in,
                                Generator& generator = default_generator());

  bool empty() const { return cells_.empty(); }
  std::int64_t inputs() const { return inputs_; }
  std::int64_t outputs() const { return outputs_; }
  bool is_connected(std::int64_t input, std::int64_t output) const;
  /// The number of connected pairs.
  std::int64_t count() const;
  /// The number of inputs that `output` reads.
  std::int64_t fan_in(std::int64_t output) const;

  /// Bool, (inputs, outputs).
  Tensor to_tensor() const;

  friend bool operator==(const ConnectionTable&, const ConnectionTable&) = default;

 private:
  std::int64_t inputs_ = 0;
  std::int64_t outputs_ = 0;
  std::vector<bool> cells_;
};

/// Rows of O and X, as `parse` reads them.
std::ostream& operator<<(std::ostream& out, const ConnectionTable& table);

}  // namespace voxgrad
