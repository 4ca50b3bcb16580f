#include "folders/labelling.hpp"

#include <algorithm>
#include <limits>
#include <nlohmann/json.hpp>

#include "fail.hpp"
#include "text/text.hpp"

namespace voxgrad::data {
namespace {

using Names = std::vector<std::string>;
using Regions = decltype(Labelling::regions);

std::int32_t read_label(const Json& value) {
  if (const auto quoted = value.is_text() ? parse_whole_number(value.text()) : std::nullopt) return *quoted;
  return value.whole_number(std::numeric_limits<std::int32_t>::min(), std::numeric_limits<std::int32_t>::max());
}

/// The names that each label has been given. A region gives its labels no name of their own.
std::map<std::int32_t, Names> read_names(const Json& labels, Regions& regions) {
  std::map<std::int32_t, Names> names;
  for (const auto& [key, value] : labels.members()) {
    if (const auto label = parse_whole_number(key); label && value.is_text()) {
      names[*label].push_back(value.text());
      continue;
    }
    std::set<std::int32_t> parts;
    for (const Json& part : value.is_array() ? value.items() : std::vector{value}) parts.insert(read_label(part));
    if (parts.size() > 1 && is_one_of(key, {"ignore", "background"})) value.refuse("one label");
    if (parts.size() > 1) regions[key] = parts;
    for (const std::int32_t part : parts) {
      Names& of_label = names[part];
      if (parts.size() == 1) of_label.push_back(key);
    }
  }
  return names;
}

/// Regions mostly lie one inside the other, so a label is what one has beyond the next: "whole tumor without core".
std::string name_by_regions(std::int32_t label, Regions all, const std::map<std::int32_t, Names>& names) {
  for (const auto& [single, own] : names) {
    if (!own.empty()) all[own[0]] = {single};
  }
  for (auto [name, rest] : all) {
    if (rest.erase(label) == 0) continue;
    const auto inner = std::ranges::find(all, rest, &Regions::value_type::second);
    if (inner != all.end()) return fmt::format("{} without {}", name, inner->first);
  }
  return default_label_name(label);
}

}  // namespace

std::string structure_key(const std::string& name) {
  const auto is_digit = [&](std::size_t i) { return i < name.size() && name[i] >= '0' && name[i] <= '9'; };
  std::string key;
  for (std::size_t i = 0; i < name.size(); ++i) {
    const std::string letter = simplified(name.substr(i, 1));
    key += letter.empty() && is_digit(i - 1) && is_digit(i + 1) ? "." : letter;
  }
  return key;
}

std::string default_label_name(std::int32_t label) { return fmt::format("label {}", label); }

LabelNames Labelling::segment_names() const {
  LabelNames given = names;
  std::erase_if(given, [&](const auto& entry) { return entry.second == default_label_name(entry.first); });
  if (given.size() == 1 && given.begin()->first == background.value_or(0)) given.clear();
  if (ignored && !given.empty()) given[*ignored] = ignored_name;
  return given;
}

void Labelling::fill_from(const Labelling& other) {
  const LabelNames own = segment_names();
  const auto agrees = [&](const auto& entry) {
    return !own.contains(entry.first) || structure_key(own.at(entry.first)) == structure_key(entry.second);
  };
  const auto is_free = [&](std::optional<std::int32_t> label) {
    return label && !names.contains(*label) && label != ignored;
  };
  if (!ignored && other.ignored &&
      (is_free(other.ignored) || structure_key(names.at(*other.ignored)) == structure_key(other.ignored_name))) {
    ignored = other.ignored;
  }
  if (ignored && ignored == other.ignored && !own.contains(*ignored)) ignored_name = other.ignored_name;
  if (!background && is_free(other.background) && !names.contains(0)) background = other.background;
  if (!std::ranges::all_of(other.segment_names(), agrees)) return;
  if (regions.empty()) regions = other.regions;
  if (!names.empty()) return;
  names = other.names;
  if (ignored) names.erase(*ignored);
}

Labelling read_labels_entry(const Json& labels, std::vector<std::string>& warnings) {
  Labelling result;
  const Names ignore_names = {"ignore", "ignored", "ignore_label", "ignore_index"};
  const Names background_names = {"background", "bg"};
  const std::map<std::int32_t, Names> all = read_names(labels, result.regions);
  for (const auto& [label, names] : all) {
    const auto has_name = [&own = names](const Names& wanted) {
      return std::ranges::any_of(own, [&](const std::string& name) { return is_one_of(name, wanted); });
    };
    const bool is_ignored = has_name(ignore_names);
    const bool is_special = is_ignored || has_name(background_names);
    if (names.size() > 1) {
      const std::string clash = fmt::format("{}: {} and {} are both label {}", labels.where(), json_text(names[0]),
                                            json_text(names[1]), label);
      if (is_special) fail("{}; give each its own value", clash);
      warnings.push_back(clash + ", so they are one class, under the first name");
    }
    if (is_special) {
      std::optional<std::int32_t>& role = is_ignored ? result.ignored : result.background;
      if (role) fail("{}: labels {} and {} both mean {}; keep one", labels.where(), *role, label, json_text(names[0]));
      role = label;
    }
    if (!is_ignored) result.names[label] = names.empty() ? name_by_regions(label, result.regions, all) : names[0];
  }
  return result;
}

nlohmann::ordered_json write_labelling(const Labelling& labelling) {
  nlohmann::ordered_json json = nlohmann::ordered_json::object();
  for (const auto& [label, name] : labelling.names) json["names"][std::to_string(label)] = name;
  if (labelling.background) json["background"] = *labelling.background;
  if (labelling.ignored) json["ignored"] = *labelling.ignored;
  if (labelling.ignored_name != "ignore") json["ignored_name"] = labelling.ignored_name;
  if (!labelling.regions.empty()) json["regions"] = labelling.regions;
  return json;
}

Labelling read_labelling(const Json& json) {
  Labelling labelling;
  const auto members = [&](const char* key) {
    return json.has(key) ? json.at(key).members() : decltype(json.members())();
  };
  for (const auto& [key, name] : members("names")) {
    const std::optional<std::int32_t> label = parse_whole_number(key);
    if (!label) json.at("names").refuse("labels as its keys");
    labelling.names[*label] = name.text();
  }
  if (json.has("background")) labelling.background = read_label(json.at("background"));
  if (json.has("ignored")) labelling.ignored = read_label(json.at("ignored"));
  if (json.has("ignored_name")) labelling.ignored_name = json.at("ignored_name").text();
  for (const auto& [name, labels] : members("regions")) {
    for (const Json& label : labels.items()) labelling.regions[name].insert(read_label(label));
  }
  return labelling;
}

}  // namespace voxgrad::data
