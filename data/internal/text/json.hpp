// JSON files that people read and edit. An error says where the mistake is:
//
//   plan.json: widths[2]: expected a whole number from 1 to 1024, but got "wide"
#pragma once
#include <cstdint>
#include <filesystem>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace voxgrad::data {

/// A JSON value that remembers its place in its file. Reading it as a type that it does not have throws an Error.
class Json {
 public:
  static Json read(const std::filesystem::path& path);

  bool is_object() const;
  bool is_array() const;
  bool is_text() const;

  /// Whether this object has the member, and it is not null.
  bool has(const std::string& key) const;
  Json at(const std::string& key) const;
  /// The member that has one of these names, whatever its letter case and punctuation. Throws if there are two.
  std::optional<Json> find(const std::vector<std::string>& names) const;
  std::vector<std::pair<std::string, Json>> members() const;
  /// Refuses any other member, so that a misspelt setting is not silently replaced by its default.
  void allow_only(const std::vector<std::string>& keys) const;

  std::vector<Json> items() const;
  /// An array of `fewest` to `most` items.
  std::vector<Json> items(std::size_t fewest, std::size_t most) const;

  std::string text() const;
  bool boolean() const;
  /// Both bounds are allowed.
  double number(double low, double high) const;
  std::int64_t whole_number(std::int64_t low, std::int64_t high) const;

  /// The file and the place in it, for the start of a message.
  std::string where() const;
  [[noreturn]] void refuse(std::string_view expected) const;

 private:
  Json(std::shared_ptr<const nlohmann::json> value, std::string file, std::string place)
      : value_(std::move(value)), file_(std::move(file)), place_(std::move(place)) {}
  Json child(const nlohmann::json& value, const std::string& step) const;

  std::shared_ptr<const nlohmann::json> value_;  // keeps the whole document alive
  std::string file_;
  std::string place_;
};

/// The text of a JSON file that is easy to edit: each member of the object, and each name or object in a list, has a
/// line of its own, while lists of numbers stay on one line.
std::string format_json(const nlohmann::ordered_json& object);

/// `text` as a JSON string, with its quotes.
std::string json_text(const std::string& text);

/// `text` as it comes back from a JSON file: bytes that are not UTF-8 become U+FFFD.
std::string as_utf8(const std::string& text);

}  // namespace voxgrad::data
