#include "dataset/split.hpp"

#include <cmath>
#include <map>
#include <set>

#include "fail.hpp"
#include "log.hpp"
#include "text/json.hpp"
#include "text/text.hpp"

namespace voxgrad::segment {

Split split_evenly(std::size_t cases, double fraction, std::int64_t fold) {
  // Case i stands at i * fraction on a circle of length 1, and each fold is an arc. Whole numbers keep that exact.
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

Split read_split(const Path& path, const Dataset& dataset, std::int64_t fold) {
  Json json = Json::read(path);
  const bool has_folds = json.is_array() && !json.items().empty() && json.items().front().is_object();
  const std::int64_t folds = has_folds ? std::ssize(json.items()) : 1;
  if (fold >= folds) fail("{}: has folds 0 to {}, but fold {} was asked for", path.string(), folds - 1, fold);
  if (has_folds) json = json.items()[fold];

  std::map<std::string, std::size_t> places;
  for (const Case& item : dataset.cases) places.emplace(item.name, places.size());
  std::vector<std::string> unknown;
  const auto read_cases = [&](const Json& names) {
    std::set<std::size_t> cases;
    for (const Json& name : names.items()) {
      auto found = places.find(name.text());
      if (found == places.end()) found = places.find(scan_stem(name.text()));
      if (found == places.end()) {
        unknown.push_back(json_text(name.text()));
      } else {
        cases.insert(found->second);
      }
    }
    return cases;
  };
  const std::set<std::size_t> validation = read_cases(json.is_array() ? json : json.at("val"));
  const bool lists_training = json.is_object() && json.has("train");
  const std::set<std::size_t> training = lists_training ? read_cases(json.at("train")) : std::set<std::size_t>();
  if (!unknown.empty()) fail("{}: names cases that the dataset lacks: {}", path.string(), join(unknown, ", "));

  Split split = {.validation = {validation.begin(), validation.end()}};
  for (std::size_t i = 0; i < dataset.cases.size(); ++i) {
    if (training.contains(i) && validation.contains(i)) {
      fail("{}: {} is in both \"train\" and \"val\"", path.string(), json_text(dataset.cases[i].name));
    }
    if (lists_training ? training.contains(i) : !validation.contains(i)) split.training.push_back(i);
  }
  if (split.training.empty()) fail("{}: leaves no case to train on", path.string());
  return split;
}

}  // namespace voxgrad::segment
