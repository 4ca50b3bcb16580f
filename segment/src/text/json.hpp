// Reading JSON that people write, with errors that say where:  plan.json: widths[2]: expected ..., but got "wide"
#pragma once
#include <cstdint>
#include <filesystem>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace voxgrad::segment {

/// A value that knows its place in its file. Asking for it as what it is not throws.
class Json {
 public:
  static Json read(const std::filesystem::path& path);

  bool is_object() const;
  bool is_array() const;
  bool is_text() const;

  /// Whether this object has the member, and it is not null.
  bool has(const std::string& key) const;
  Json at(const std::string& key) const;
  std::vector<std::pair<std::string, Json>> members() const;
  /// Refuses any other member: a misspelt setting must not pass for a default.
  void allow_only(const std::vector<std::string>& keys) const;

  std::vector<Json> items() const;
  /// An array of `fewest` to `most` items.
  std::vector<Json> items(std::size_t fewest, std::size_t most) const;

  std::string text() const;
  bool boolean() const;
  /// Both bounds are allowed.
  double number(double low, double high) const;
  std::int64_t whole_number(std::int64_t low, std::int64_t high) const;

  [[noreturn]] void refuse(std::string_view expected) const;

 private:
  Json(std::shared_ptr<const nlohmann::json> value, std::string file, std::string place)
      : value_(std::move(value)), file_(std::move(file)), place_(std::move(place)) {}
  Json child(const nlohmann::json& value, const std::string& step) const;
  std::string where() const;

  std::shared_ptr<const nlohmann::json> value_;  // keeps the whole document alive
  std::string file_;
  std::string place_;
};

/// `text` as a JSON string, with its quotes.
std::string json_text(const std::string& text);

/// `text` as it comes back from a JSON file: bytes that are not UTF-8 become U+FFFD.
std::string as_utf8(const std::string& text);

}  // namespace voxgrad::segment
