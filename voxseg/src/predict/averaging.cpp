#include "predict/averaging.hpp"

#include <fmt/ranges.h>

#include "fail.hpp"
#include "text/text.hpp"

namespace voxgrad::segment {

void check_can_average(const Model& model, const std::string& name, const Model& first, const std::string& first_name) {
  const Plan& plan = model.plan;
  const auto refuse = [&](const std::string& own, const std::string& other, std::string_view remedy = "") {
    fail("{}: has {}, but {} has {}, so they cannot be averaged{}", name, own, first_name, other, remedy);
  };
  if (plan.channels.size() != first.plan.channels.size()) {
    refuse(fmt::format("{} channels", plan.channels.size()), std::to_string(first.plan.channels.size()));
  }
  if (plan.labels() != first.plan.labels()) {
    refuse(fmt::format("the labels {}", plan.labels()), fmt::format("{}", first.plan.labels()));
  }
  constexpr std::string_view rename = "; if they are the same, give them one name in both runs' plan.json";
  const auto compare_names = [&](const auto& own, const auto& others, std::string_view kind) {
    for (std::size_t i = 0; i < own.size(); ++i) {
      if (structure_key(own[i].name) == structure_key(others[i].name)) continue;
      refuse(fmt::format("the {} {}", kind, json_text(own[i].name)), json_text(others[i].name) + " in its place",
             rename);
    }
  };
  compare_names(plan.channels, first.plan.channels, "channel");
  compare_names(std::span(plan.classes).subspan(1), std::span(first.plan.classes).subspan(1), "class");

  // Without names, only their sizes can show that two structures are not the same.
  for (std::size_t c = 1; c < plan.classes.size(); ++c) {
    const Range own = model.training_scans.volume_of(c);
    const Range other = first.training_scans.volume_of(c);
    const bool are_apart = std::min(own.high, other.high) > 0 && (own.low > 2 * other.high || other.low > 2 * own.high);
    if (!are_apart || plan.classes[c].name != default_label_name(plan.classes[c].label)) continue;
    refuse(fmt::format("{:.3g} to {:.3g} ml of {}", own.low, own.high, plan.classes[c].name),
           fmt::format("{:.3g} to {:.3g} ml", other.low, other.high), rename);
  }
}

}  // namespace voxgrad::segment
