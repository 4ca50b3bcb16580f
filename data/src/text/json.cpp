#include "text/json.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <nlohmann/json.hpp>
#include <set>

#include "fail.hpp"
#include "folders/limits.hpp"
#include "text/text.hpp"

namespace voxgrad::data {
namespace {

std::string on_one_line(const nlohmann::ordered_json& value) {
  if (value.is_string()) return json_text(value.get<std::string>());
  if (value.is_number_float()) return fmt::format("{}", value.get<double>());
  if (!value.is_structured()) return value.dump();
  std::vector<std::string> parts;
  for (const auto& item : value.items()) {
    parts.push_back((value.is_object() ? json_text(item.key()) + ": " : "") + on_one_line(item.value()));
  }
  return fmt::format("{}{}{}", value.is_object() ? '{' : '[', fmt::join(parts, ", "), value.is_object() ? '}' : ']');
}

std::string on_several_lines(const nlohmann::ordered_json& list) {
  std::vector<std::string> lines(list.size());
  std::transform(list.begin(), list.end(), lines.begin(), on_one_line);
  return fmt::format("[\n    {}\n  ]", fmt::join(lines, ",\n    "));
}

}  // namespace

Json Json::read(const std::filesystem::path& path) {
  const std::string file = path.string();
  std::error_code error;
  const std::uintmax_t bytes = std::filesystem::file_size(path, error);
  if (error) fail("{}: cannot be read: {}", file, error.message());
  if (bytes > max_json_bytes) fail("{}: has {} bytes, but the limit for JSON is {}", file, bytes, max_json_bytes);
  std::ifstream stream(path, std::ios::binary);
  if (!stream) fail("{}: cannot be read: {}", file, std::generic_category().message(errno));

  // The parser itself accepts any depth of nesting, and silently keeps the last of two equal keys.
  using Event = nlohmann::json::parse_event_t;
  std::vector<std::set<std::string>> open_objects;
  const auto watch = [&](int depth, Event event, const nlohmann::json& parsed) {
    if (depth > max_json_depth) fail("{}: is nested more than {} deep", file, max_json_depth);
    if (event == Event::object_start) open_objects.emplace_back();
    if (event == Event::object_end) open_objects.pop_back();
    if (event == Event::key && !open_objects.back().insert(parsed.get<std::string>()).second) {
      fail("{}: the key {} comes twice in one object", file, parsed.dump());
    }
    return true;
  };
  try {
    auto document = nlohmann::json::parse(stream, watch, /*allow_exceptions=*/true, /*ignore_comments=*/true);
    return {std::make_shared<const nlohmann::json>(std::move(document)), file, ""};
  } catch (const nlohmann::json::exception& problem) {
    const std::string cause = as_utf8(problem.what());  // "[json.exception.parse_error.101] parse error at line 3, ..."
    fail("{}: expected JSON in UTF-8, but: {}", file, printable(cause.substr(cause.find(' ') + 1, 300)));
  }
}

bool Json::is_object() const { return value_->is_object(); }
bool Json::is_array() const { return value_->is_array(); }
bool Json::is_text() const { return value_->is_string(); }

bool Json::has(const std::string& key) const {
  if (!is_object()) refuse("an object");
  return value_->contains(key) && !value_->at(key).is_null();
}

Json Json::at(const std::string& key) const {
  if (!has(key)) fail("{}: \"{}\" is missing", where(), key);
  return child(value_->at(key), "." + key);
}

std::optional<Json> Json::find(const std::vector<std::string>& names) const {
  std::optional<std::string> found;
  for (const auto& [key, value] : members()) {
    if (!has(key) || std::ranges::find(names, simplified(key), simplified) == names.end()) continue;
    if (found) fail("{}: {} and {} mean the same; keep one", where(), json_text(*found), json_text(key));
    found = key;
  }
  return found ? std::optional(at(*found)) : std::nullopt;
}

std::vector<std::pair<std::string, Json>> Json::members() const {
  if (!is_object()) refuse("an object");
  std::vector<std::pair<std::string, Json>> members;
  for (const auto& [key, value] : value_->items())
    members.emplace_back(key, child(value, fmt::format(".{}", printable(key))));
  return members;
}

void Json::allow_only(const std::vector<std::string>& keys) const {
  for (const auto& [key, value] : members()) {
    if (std::find(keys.begin(), keys.end(), key) == keys.end()) {
      fail("{}: {} is not a setting; expected one of {}", where(), json_text(key), fmt::join(keys, ", "));
    }
  }
}

std::vector<Json> Json::items() const {
  if (!is_array()) refuse("a list");
  std::vector<Json> items;
  for (const nlohmann::json& value : *value_) items.push_back(child(value, fmt::format("[{}]", items.size())));
  return items;
}

std::vector<Json> Json::items(std::size_t fewest, std::size_t most) const {
  if (!is_array() || value_->size() < fewest || value_->size() > most) {
    refuse(fewest == most ? fmt::format("a list of {}", most) : fmt::format("a list of {} to {}", fewest, most));
  }
  return items();
}

std::string Json::text() const {
  if (!is_text()) refuse("text in quotes");
  return value_->get<std::string>();
}

bool Json::boolean() const {
  if (!value_->is_boolean()) refuse("true or false");
  return value_->get<bool>();
}

double Json::number(double low, double high) const {
  if (!value_->is_number() || *value_ < low || *value_ > high) refuse(fmt::format("a number from {} to {}", low, high));
  return value_->get<double>();
}

std::int64_t Json::whole_number(std::int64_t low, std::int64_t high) const {
  const double value = value_->is_number() ? value_->get<double>() : NAN;
  if (value != std::floor(value) || value < low || value > high) {
    refuse(fmt::format("a whole number from {} to {}", low, high));
  }
  return value_->get<std::int64_t>();
}

void Json::refuse(std::string_view expected) const {
  constexpr std::size_t most = 60;
  const std::string got = value_->dump(-1, ' ', /*ensure_ascii=*/true);
  fail("{}: expected {}, but got {}{}", where(), expected, got.substr(0, most), got.size() > most ? "..." : "");
}

Json Json::child(const nlohmann::json& value, const std::string& step) const {
  return {std::shared_ptr<const nlohmann::json>(value_, &value), file_, place_ + step};
}

std::string Json::where() const {
  return place_.empty() ? file_ : file_ + ": " + place_.substr(place_.starts_with('.') ? 1 : 0);
}

std::string format_json(const nlohmann::ordered_json& object) {
  std::vector<std::string> members;
  for (const auto& item : object.items()) {
    const nlohmann::ordered_json& value = item.value();
    const bool is_long = value.is_array() && !value.empty() && (value[0].is_object() || value[0].is_string());
    members.push_back(json_text(item.key()) + ": " + (is_long ? on_several_lines(value) : on_one_line(value)));
  }
  return fmt::format("{{\n  {}\n}}\n", fmt::join(members, ",\n  "));
}

std::string json_text(const std::string& text) {
  return nlohmann::json(text).dump(-1, ' ', /*ensure_ascii=*/false, nlohmann::json::error_handler_t::replace);
}

std::string as_utf8(const std::string& text) { return nlohmann::json::parse(json_text(text)).get<std::string>(); }

}  // namespace voxgrad::data
