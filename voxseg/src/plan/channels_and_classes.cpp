#include "plan/channels_and_classes.hpp"

#include <cmath>
#include <set>
#include <sstream>

#include "fail.hpp"
#include "log.hpp"
#include "plan/normalization.hpp"
#include "text/text.hpp"

namespace voxgrad::segment {
namespace {

/// Intensities count as skewed if the brightest are this many times as bright as ordinary tissue.
constexpr double skewed = 3;
/// `keep_largest` is chosen only if it would delete less than these shares of a class: in each mask, and on average.
constexpr double most_deleted = 0.01;
constexpr double most_deleted_on_average = 0.001;

/// True for names such as "CT", "C.T.", "CTA" and "arterial CT", but not for "PET/CT".
bool is_ct_name(std::string name) {
  static const std::set<std::string> ct_words = {"ct", "cta", "ctp", "ctpa", "ccta", "cect", "ncct", "hrct", "ldct"};
  if (simplified(name) == "ct" || simplified(name) == "computedtomography") return true;
  std::ranges::replace_if(
      name, [](unsigned char letter) { return std::isalpha(letter) == 0; }, ' ');
  std::istringstream words(lower_case(name));
  bool found = false;
  for (std::string word; words >> word;) {
    if (word == "pet" || word == "spect") return false;
    found |= ct_words.contains(word);
  }
  return found;
}

/// An organ is one piece in every mask, apart from slips of the brush, and lesions are not. A few masks cannot tell
/// the two apart.
bool is_one_piece(const std::vector<Structure>& found) {
  double sum = 0;
  for (const Structure& structure : found) {
    const double deleted = 1 - static_cast<double>(structure.largest_piece) / structure.voxels;
    if (deleted > most_deleted) return false;
    sum += deleted;
  }
  return found.size() >= 8 && sum <= most_deleted_on_average * std::ssize(found);
}

}  // namespace

double tidy(double value) {
  if (value == 0) return 0;
  const double exponent = 3 - std::floor(std::log10(std::abs(value)));
  const double power = std::pow(10, std::abs(exponent));
  return exponent >= 0 ? std::round(value * power) / power : std::round(value / power) * power;
}

PlanChannel plan_channel(std::size_t c, const DatasetFolder& dataset, const Survey& survey,
                         const Structures& structures) {
  const Range scans = {median_of(survey.cases, [&](const CaseSummary& item) { return item.ranges[c].low; }),
                       median_of(survey.cases, [&](const CaseSummary& item) { return item.ranges[c].high; })};
  const std::vector<std::string>& names = dataset.json.channel_names;
  PlanChannel channel = {.name = !names.empty() ? names[c] : looks_like_ct(scans) ? "CT" : fmt::format("{}", c)};

  // In nnU-Net's dataset.json, these names of a channel ask for a normalisation.
  static const std::map<std::string, Normalization> asked = {{"nonorm", Normalization::None},
                                                             {"rescaleto01", Normalization::MinMax},
                                                             {"rgbto01", Normalization::Rgb},
                                                             {"zscore", Normalization::PerCase}};
  if (const auto found = asked.find(simplified(channel.name)); found != asked.end()) {
    return {channel.name, found->second};
  }
  if (!is_ct_name(channel.name)) {
    if (looks_like_ct(scans)) {
      log_warning(
          fmt::format("dataset.json: the channel \"{}\" seems to be in Hounsfield units, but each scan is "
                      "standardised on its own; name it \"CT\" to keep the units",
                      printable(channel.name)));
    }
    const double skew = median_of(survey.cases, [&](const CaseSummary& item) {
      const double tissue = item.tissues[c].high - item.tissues[c].low;
      return tissue > 0 ? (item.ranges[c].high - item.ranges[c].low) / tissue : 0;
    });
    return {channel.name, skew > skewed ? Normalization::PerCaseLog : Normalization::PerCase};
  }

  Range inside = {INFINITY, -INFINITY};
  for (const auto& [label, found] : structures) {
    inside.low = std::min(inside.low, median_of(found, [&](const Structure& item) { return item.ranges[c].low; }));
    inside.high = std::max(inside.high, median_of(found, [&](const Structure& item) { return item.ranges[c].high; }));
  }
  // A margin keeps the structures apart from what lies around them.
  const double margin = std::max((inside.high - inside.low) / 2, (scans.high - scans.low) / 20);
  const Range window = {tidy(inside.low - margin), tidy(inside.high + margin)};
  return window.low < window.high ? PlanChannel{channel.name, Normalization::Window, window} : channel;
}

std::int32_t find_background(const DatasetFolder& dataset, const Survey& survey) {
  const Labelling& given = dataset.json.labels;
  if (given.background && given.background == survey.ignore_label) {
    fail("{}: names label {} the background, so it cannot be ignored too; give the unlabelled voxels another value",
         (dataset.folder / "dataset.json").string(), *given.background);
  }
  const bool zero_is_meant =
      survey.ignore_label != 0 && (survey.voxels.contains(0) || given.names.contains(0) || survey.partly_labeled);
  if (!given.background && !zero_is_meant) {
    const auto commonest = std::ranges::max_element(survey.voxels, {}, [](const auto& entry) { return entry.second; });
    log_warning(
        fmt::format("label {} is the commonest, and is taken for the background; to choose another, name it "
                    "\"background\" in dataset.json",
                    commonest->first));
    return commonest->first;
  }
  const std::int32_t background = given.background.value_or(0);
  if (!survey.voxels.contains(background)) {
    log_warning(
        fmt::format("no mask holds label {}, the background, so the model cannot learn what it looks like; "
                    "label some of it",
                    background));
  }
  return background;
}

std::vector<PlanClass> plan_classes(std::int32_t background, const DatasetFolder& dataset, const Survey& survey,
                                    const Structures& structures) {
  std::vector<PlanClass> classes = {{.label = background, .name = "background"}};
  for (const auto& [label, found] : structures) {
    classes.push_back({.label = label,
                       .name = default_label_name(label),
                       .keep_largest = !survey.partly_labeled && is_one_piece(found)});
  }
  for (PlanClass& item : classes) {
    for (const LabelNames* names : {&dataset.segments.names(), &dataset.json.labels.names}) {
      if (names->contains(item.label)) item.name = names->at(item.label);
    }
  }
  return classes;
}

}  // namespace voxgrad::segment
