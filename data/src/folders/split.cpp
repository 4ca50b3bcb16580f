#include "folders/split.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "fail.hpp"
#include "log.hpp"
#include "text/json.hpp"
#include "text/text.hpp"

namespace voxgrad::data {
namespace {

using Names = std::vector<std::string>;

const Names training_split_keys = {"train", "training"};
const Names validation_keys = {"val", "valid", "validation"};
const Names test_keys = {"test", "testing"};
/// A run's run.json can serve as a split file. These are its other keys.
const Names run_keys = {"format_version", "seed", "steps",          "minutes",
                        "ignore_label",   "init", "training_scans", "learned_from"};

/// A list under an unknown key probably names cases that must not be trained on, so it is refused.
void check_keys(const Json& json) {
  for (const auto& [key, value] : json.members()) {
    bool is_known = false;
    for (const Names& keys : {training_split_keys, validation_keys, test_keys, run_keys}) {
      is_known |= std::ranges::find(keys, simplified(key), simplified) != keys.end();
    }
    if (is_known) continue;
    const std::string message = value.where() + R"(: this key is not understood; expected "train", "val" or "test")";
    if (value.is_array() || value.is_object()) fail("{}", message);
    log_warning(message);
  }
}

/// The cases that a list of names stands for. A name may be written as the case's file is, with folder and extension.
std::set<std::size_t> find_named(const std::optional<Json>& names, const std::vector<CaseFiles>& cases,
                                 Names& unknown) {
  if (!names) return {};
  std::map<std::string, std::size_t> indices;
  for (std::size_t i = 0; i < cases.size(); ++i) indices.emplace(cases[i].name, i);
  // These are the weaker spellings. Runs of release 0.1.0 stored a name that is not UTF-8 as `as_utf8` gives it.
  for (std::size_t i = 0; i < cases.size(); ++i) {
    if (cases[i].images.empty()) continue;
    const std::string stem = as_utf8(scan_stem(cases[i].images[0]));
    for (const std::string& name : {stem, without_first_channel(stem)}) indices.emplace(name, i);
  }
  std::set<std::size_t> found;
  for (const Json& name : names->items()) {
    auto entry = indices.find(name.text());
    if (entry == indices.end()) entry = indices.find(scan_stem(name.text()));
    if (entry == indices.end()) {
      unknown.push_back(json_text(name.text()));
    } else {
      found.insert(entry->second);
    }
  }
  return found;
}

}  // namespace

Split split_evenly(std::size_t cases, double fraction, std::int64_t fold) {
  // Put case i at position i * fraction on a circle of length 1, and cut the circle into arcs of length `fraction`.
  // Each arc is a fold. The circle is measured in whole numbers, so that rounding cannot move a case to another fold.
  constexpr std::int64_t circle = 720'720'000;  // a multiple of 1 to 16, and of 10,000
  const std::int64_t arc = std::llround(fraction * circle);
  const std::int64_t folds = arc == 0 ? 1 : circle / arc;
  if (fold >= folds) fail("fold {}: holding out {} of the cases gives folds 0 to {}", fold, fraction, folds - 1);

  Split split;
  for (std::size_t i = 0; i < cases; ++i) {
    const bool held_out = arc > 0 && static_cast<std::int64_t>(i) * arc % circle / arc == fold;
    (held_out ? split.validation : split.training).push_back(i);
  }
  if (split.training.empty() && cases > 0) {
    log_warning("there are too few cases to hold out so many; one is trained on all the same");
    split.training.push_back(split.validation.back());
    split.validation.pop_back();
  }
  return split;
}

Split read_split(const Path& path, const std::vector<CaseFiles>& cases, std::int64_t fold) {
  Json json = Json::read(path);
  const bool has_folds = json.is_array() && !json.items().empty() && json.items().front().is_object();
  const std::int64_t folds = has_folds ? std::ssize(json.items()) : 1;
  if (fold >= folds) fail("{}: has folds 0 to {}, but fold {} was asked for", path.string(), folds - 1, fold);
  if (has_folds) json = json.items()[fold];

  if (!json.is_array()) check_keys(json);
  const auto part = [&](const Names& keys) { return json.is_array() ? std::nullopt : json.find(keys); };
  const std::optional<Json> held_out = json.is_array() ? json : json.find(validation_keys);
  if (!held_out) fail("{}: \"val\" is missing; it lists the cases to score, and may be empty", json.where());

  Names unknown;
  Names unknown_test;  // test cases often lie in another folder, where they cannot be trained on
  const std::set<std::size_t> validation = find_named(held_out, cases, unknown);
  const std::set<std::size_t> training = find_named(part(training_split_keys), cases, unknown);
  const std::set<std::size_t> test = find_named(part(test_keys), cases, unknown_test);
  const bool lists_training = part(training_split_keys).has_value();
  if (!lists_training) unknown.insert(unknown.end(), unknown_test.begin(), unknown_test.end());
  if (!unknown.empty()) fail("{}: names cases that the dataset lacks: {}", path.string(), short_list(unknown));

  Split split = {.validation = {validation.begin(), validation.end()}, .test = {test.begin(), test.end()}};
  for (std::size_t i = 0; i < cases.size(); ++i) {
    const bool is_kept_out = validation.contains(i) || test.contains(i);
    if (training.contains(i) && is_kept_out) {
      fail(R"({}: {} is in both "train" and "{}")", path.string(), json_text(cases[i].name),
           validation.contains(i) ? "val" : "test");
    }
    if (lists_training ? training.contains(i) : !is_kept_out) split.training.push_back(i);
  }
  if (split.training.empty()) fail("{}: leaves no case to train on", path.string());
  return split;
}

std::vector<std::size_t> left_out(const Split& split, std::size_t cases) {
  std::vector<std::size_t> rest;
  for (std::size_t i = 0; i < cases; ++i) {
    const auto is_in = [&](const std::vector<std::size_t>& part) { return std::ranges::binary_search(part, i); };
    if (!is_in(split.training) && !is_in(split.validation) && !is_in(split.test)) rest.push_back(i);
  }
  return rest;
}

}  // namespace voxgrad::data
