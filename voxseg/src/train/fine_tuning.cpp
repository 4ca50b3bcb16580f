#include "train/fine_tuning.hpp"

#include <algorithm>
#include <cmath>
#include <optional>
#include <voxgrad/tape.hpp>

#include "fail.hpp"
#include "log.hpp"
#include "plan/channels_and_classes.hpp"
#include "text/text.hpp"

namespace voxgrad::segment {
namespace {

/// Whether one of two lengths is over twice the other.
bool is_another_scale(double a, double b) { return a > 2 * b || b > 2 * a; }

template <class Item, class Matches>
std::optional<std::int64_t> find_place(const std::vector<Item>& items, const Matches& matches) {
  const auto found = std::ranges::find_if(items, matches);
  return found == items.end() ? std::nullopt : std::optional<std::int64_t>(found - items.begin());
}

template <class Item>
std::optional<std::int64_t> find_by_name(const std::vector<Item>& items, const std::string& name) {
  if (const auto exact = find_place(items, [&](const Item& item) { return item.name == name; })) return exact;
  return find_place(items, [&](const Item& item) { return structure_key(item.name) == structure_key(name); });
}

/// The old channel of the same name. Failing that, it is the one in the same place, unless its name claims another.
std::optional<std::int64_t> old_channel(const Plan& plan, std::int64_t c, const Plan& source) {
  const std::string& name = plan.channels[c].name;
  const bool has_place = c < std::ssize(source.channels);
  if (has_place && source.channels[c].name == name) return c;
  if (const auto named = find_by_name(source.channels, name)) return named;
  return has_place && !find_by_name(plan.channels, source.channels[c].name) ? std::optional(c) : std::nullopt;
}

/// The old class of the same name. Where one of the two datasets has no names, it is the one of the same label.
std::optional<std::int64_t> old_class(const Plan& plan, std::int64_t c, const Plan& source) {
  if (c == 0) return 0;
  const PlanClass& own = plan.classes[c];
  const auto same_label = find_place(source.classes, [&](const PlanClass& item) { return item.label == own.label; });
  const std::string no_name = default_label_name(own.label);
  if (same_label && source.classes[*same_label].name == own.name) return same_label;
  if (const auto named = find_by_name(source.classes, own.name)) return named;
  const bool is_unnamed = same_label > 0 && (own.name == no_name || source.classes[*same_label].name == no_name);
  return is_unnamed ? same_label : std::nullopt;
}

}  // namespace

Plan plan_fine_tuning(Plan own, const Survey& survey, const Model& model) {
  const Plan& source = model.plan;
  bool same_classes = true;
  for (std::int64_t c = 0; c < std::ssize(own.classes); ++c) same_classes &= old_class(own, c, source).has_value();
  // A dataset that names nothing, and brings no new class, is more of the same.
  const auto is_unnamed = [](const PlanClass& item) { return item.name == default_label_name(item.label); };
  if (same_classes && std::all_of(own.classes.begin() + 1, own.classes.end(), is_unnamed)) {
    for (std::size_t c = 0; c < own.classes.size(); ++c)
      own.classes[c].name = source.classes[old_class(own, c, source).value_or(0)].name;
  }
  own.augmentation.mirror = source.augmentation.mirror && same_classes;  // a new class might tell left from right
  for (std::size_t c = 0; c < own.channels.size(); ++c) {
    PlanChannel& channel = own.channels[c];
    auto place = find_by_name(source.channels, channel.name);
    // An unnamed channel whose values are not those of CT is the one that was in its place, unless that was CT.
    const bool has_place =
        own.channels.size() == source.channels.size() && source.channels[c].normalization != Normalization::Window;
    if (!place && has_place && channel.name == std::to_string(c)) place = c;
    // A window lies around the old structures' values, and might hide new ones.
    if (!place || (!same_classes && channel.normalization == Normalization::Window)) continue;
    if (channel.name == std::to_string(c) && channel.normalization != source.channels[*place].normalization) {
      log_warning(
          fmt::format("channel {} is normalised as in the first run, though its values suggest another way; "
                      "if it is another modality, name it in dataset.json",
                      c));
    }
    channel = source.channels[*place];
  }

  // A plan's spacing also depends on the run's length, so alone it does not show that the data is on another scale.
  const auto scan_side = [](const TrainingScans& scans) { return std::sqrt(scans.extent.low * scans.extent.high); };
  const bool same_task =
      same_classes && !is_another_scale(scan_side(describe_scans(survey.cases)), scan_side(model.training_scans));
  const auto voxel_side = [](const Lengths& spacing) { return std::cbrt(spacing[0] * spacing[1] * spacing[2]); };
  const double ratio = voxel_side(own.spacing) / voxel_side(source.spacing);
  own.spacing = source.spacing;
  if (!same_task && is_another_scale(ratio, 1)) {
    log_info(fmt::format("these cases are on another scale, so the voxels are made {:.3g} times as long", ratio));
    for (double& length : own.spacing) length = tidy(length * ratio);
  }
  own.axes = source.axes;
  own.patch_size = source.patch_size;
  own.batch_size = source.batch_size;
  own.widths = source.widths;
  own.kernels = source.kernels;
  own.strides = source.strides;
  return own;
}

// What is new starts at 0: a new channel has no effect yet, and a new class is likely where no old one is.
StateDict transfer_weights(const Model& source, const Plan& plan, const std::string& name) {
  const Plan& old = source.plan;
  if (plan.widths != old.widths || plan.kernels != old.kernels || plan.strides != old.strides) {
    fail("{}: has other widths, kernels or strides than the plan, so its weights do not fit", name);
  }
  const NoGrad no_grad;
  StateDict weights = source.net.state_dict();
  const auto refit = [&](const std::string& key, std::int64_t axis, std::int64_t count, const auto& old_place) {
    const Tensor before = weights.at(key);
    Shape shape = before.shape();
    shape[axis] = count;
    const Tensor after = weights[key] = zeros(shape);
    for (std::int64_t i = 0; i < count; ++i) {
      if (const auto place = old_place(plan, i, old)) after.select(axis, i).copy_(before.select(axis, *place));
    }
  };
  refit("encoder.0.conv1.weight", 1, std::ssize(plan.channels), old_channel);
  refit("head.weight", 0, std::ssize(plan.classes), old_class);
  refit("head.bias", 0, std::ssize(plan.classes), old_class);

  std::vector<std::string> added;
  for (std::int64_t c = 0; c < std::ssize(plan.channels); ++c) {
    if (!old_channel(plan, c, old)) added.push_back("channel " + plan.channels[c].name);
  }
  for (std::int64_t c = 0; c < std::ssize(plan.classes); ++c) {
    if (!old_class(plan, c, old)) added.push_back(plan.classes[c].name);
  }
  log_info(fmt::format("starting from the weights of {}{}", name,
                       added.empty() ? "" : "; new to it are: " + printable(short_list(added))));
  return weights;
}

}  // namespace voxgrad::segment
