#include "plan/plan.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <nlohmann/json.hpp>
#include <set>

#include "fail.hpp"
#include "limits.hpp"
#include "log.hpp"
#include "text/json.hpp"

namespace voxgrad::segment {
namespace {

constexpr std::size_t max_stages = 8;
constexpr std::int64_t max_width = 1024;
constexpr std::int64_t max_patch_voxels = 1 << 24;

template <class Triple>
std::string triple(const Triple& value) {
  return fmt::format("[{}, {}, {}]", value[0], value[1], value[2]);
}

/// What plan.json calls each `Normalization`, in the enum's order.
constexpr std::array<std::string_view, 6> normalization_names = {"per_case", "per_case_log", "window",
                                                                 "min_max",  "rgb",          "none"};

using nlohmann::ordered_json;

ordered_json write_triple(Int3 value) { return {value.d, value.h, value.w}; }

ordered_json write_channel(const PlanChannel& channel) {
  ordered_json json = {{"name", channel.name},
                       {"normalization", normalization_names.at(static_cast<int>(channel.normalization))}};
  if (channel.normalization == Normalization::Window) json["window"] = {channel.window.low, channel.window.high};
  return json;
}

Int3 read_triple(const Json& json, std::int64_t most) {
  const std::vector<Json> items = json.items(3, 3);
  return {items[0].whole_number(1, most), items[1].whole_number(1, most), items[2].whole_number(1, most)};
}

PlanChannel read_channel(const Json& json) {
  json.allow_only({"name", "normalization", "window"});
  PlanChannel channel = {.name = json.at("name").text()};
  const Json how = json.at("normalization");
  const auto found = std::ranges::find(normalization_names, how.text());
  if (found == normalization_names.end()) how.refuse(fmt::format("one of {}", fmt::join(normalization_names, ", ")));
  channel.normalization = static_cast<Normalization>(found - normalization_names.begin());
  if (channel.normalization != Normalization::Window) {
    if (json.has("window")) log_warning(json.at("window").where() + ": has no effect under this normalization");
    return channel;
  }
  constexpr double most = std::numeric_limits<float>::max();
  const std::vector<Json> ends = json.at("window").items(2, 2);
  channel.window = {ends[0].number(-most, most), ends[1].number(-most, most)};
  if (channel.window.low >= channel.window.high) json.at("window").refuse("the low end, then a higher one");
  return channel;
}

std::vector<PlanClass> read_classes(const Json& json) {
  using Label = std::numeric_limits<std::int32_t>;
  std::vector<PlanClass> classes;
  std::set<std::int32_t> labels;
  for (const Json& item : json.items(2, max_classes)) {
    item.allow_only({"label", "name", "keep_largest"});
    classes.push_back({.label = static_cast<std::int32_t>(item.at("label").whole_number(Label::min(), Label::max())),
                       .name = item.at("name").text(),
                       .keep_largest = item.has("keep_largest") && item.at("keep_largest").boolean()});
    if (!labels.insert(classes.back().label).second) item.at("label").refuse("a label that no other class has");
  }
  return classes;
}

void read_network(const Json& json, Plan& plan) {
  for (const Json& width : json.at("widths").items(1, max_stages))
    plan.widths.push_back(width.whole_number(1, max_width));
  const auto for_each_stage = [&](const char* key) {
    std::vector<Json> items = json.at(key).items();
    if (items.size() != plan.widths.size()) {
      json.at(key).refuse(fmt::format("one entry for each of the {} widths", plan.widths.size()));
    }
    return items;
  };
  for (const Json& kernel : for_each_stage("kernels")) {
    plan.kernels.push_back(read_triple(kernel, 7));
    if (plan.kernels.back().product() % 2 == 0) kernel.refuse("odd sizes");
  }
  Int3 total = 1;
  for (const Json& stride : for_each_stage("strides")) {
    plan.strides.push_back(read_triple(stride, 4));
    if (plan.strides.front() != Int3(1)) stride.refuse("[1, 1, 1] for the first stage");
    for (int axis = 0; axis < 3; ++axis) total[axis] *= plan.strides.back()[axis];
  }

  const Json patch = json.at("patch_size");
  plan.patch_size = read_triple(patch, 4096);
  for (int axis = 0; axis < 3; ++axis) {
    if (plan.patch_size[axis] % total[axis] != 0) patch.refuse("multiples of the total stride, " + triple(total));
  }
  if (plan.patch_size == total) patch.refuse("more than the total stride, which leaves one voxel to normalise over");
  if (plan.patch_size.product() > max_patch_voxels) patch.refuse(fmt::format("at most {} voxels", max_patch_voxels));
}

/// The keys of version 2 may be left out.
double number_or(double otherwise, const Json& json, const std::string& key, double most) {
  return json.has(key) ? json.at(key).number(0, most) : otherwise;
}

Augmentation read_augmentation(const Json& json) {
  json.allow_only({"rotation", "scale", "intensity", "mirror", "share", "final_share", "spin", "structure_offset"});
  return {.rotation = json.at("rotation").number(0, 180),
          .scale = json.at("scale").number(0, 1),
          .intensity = json.at("intensity").number(0, 0.5),
          .mirror = json.at("mirror").boolean(),
          .share = number_or(Augmentation().share, json, "share", 1),
          .final_share = number_or(0, json, "final_share", 1),
          .spin = number_or(0, json, "spin", 180),
          .structure_offset = number_or(0, json, "structure_offset", 10)};
}

}  // namespace

void check_format_version(const Json& file) {
  const Json version = file.at("format_version");
  if (version.whole_number(1, std::numeric_limits<int>::max()) > format_version) {
    version.refuse(fmt::format("version {} or lower (a newer voxgrad wrote this)", format_version));
  }
}

int Plan::oldest_format() const {
  const Augmentation old = {augmentation.rotation, augmentation.scale, augmentation.intensity, augmentation.mirror};
  return augmentation == old && muon_learning_rate == 0 && deep_supervision == 0 ? 1 : 2;
}

std::vector<std::int32_t> Plan::labels() const {
  std::vector<std::int32_t> values(classes.size());
  std::ranges::transform(classes, values.begin(), &PlanClass::label);
  return values;
}

Labelling Plan::labelling() const {
  Labelling own = {.background = classes[0].label};
  for (const PlanClass& item : classes) own.names[item.label] = item.name;
  return own;
}

UNet3dOptions Plan::network() const {
  return {.in_channels = std::ssize(channels),
          .classes = std::ssize(classes),
          .widths = widths,
          .kernels = kernels,
          .strides = strides};
}

Int3 Plan::grid_size(Int3 size, const Lengths& scan_spacing, const std::string& name) const {
  std::array<double, 3> sizes = {};
  for (int axis = 0; axis < 3; ++axis) {
    // Resampling blurs the image, so an axis that is within 2% of the plan's spacing is left as it is.
    const double ratio = scan_spacing[axis] / spacing[axis];
    sizes[axis] = std::abs(ratio - 1) < 0.02 ? size[axis] : std::max(1.0, std::round(size[axis] * ratio));
  }
  if (sizes[0] * sizes[1] * sizes[2] * std::ssize(channels) > max_voxels) {
    fail("{}: its voxels of {} mm would be {} voxels of the plan's {} mm, past the limit of {}; is its unit wrong?",
         name, triple(scan_spacing), triple(sizes), triple(spacing), max_voxels);
  }
  return {std::llround(sizes[0]), std::llround(sizes[1]), std::llround(sizes[2])};
}

std::string to_json(const Plan& plan) {
  ordered_json json = {{"format_version", plan.oldest_format()}};
  for (const PlanChannel& channel : plan.channels) json["channels"].push_back(write_channel(channel));
  for (const PlanClass& item : plan.classes) {
    json["classes"].push_back({{"label", item.label}, {"name", item.name}, {"keep_largest", item.keep_largest}});
  }
  json["axes"] = plan.axes;
  json["spacing"] = plan.spacing;
  json["patch_size"] = write_triple(plan.patch_size);
  json["widths"] = plan.widths;
  for (const Int3 kernel : plan.kernels) json["kernels"].push_back(write_triple(kernel));
  for (const Int3 stride : plan.strides) json["strides"].push_back(write_triple(stride));
  json["batch_size"] = plan.batch_size;
  json["foreground_share"] = plan.foreground_share;
  json["learning_rate"] = plan.learning_rate;
  json["weight_decay"] = plan.weight_decay;
  json["augmentation"] = {{"rotation", plan.augmentation.rotation},
                          {"scale", plan.augmentation.scale},
                          {"intensity", plan.augmentation.intensity},
                          {"mirror", plan.augmentation.mirror}};
  json["overlap"] = plan.overlap;
  if (plan.oldest_format() == 1) return format_json(json);

  json["augmentation"].update({{"share", plan.augmentation.share},
                               {"final_share", plan.augmentation.final_share},
                               {"spin", plan.augmentation.spin},
                               {"structure_offset", plan.augmentation.structure_offset}});
  json["muon_learning_rate"] = plan.muon_learning_rate;
  json["deep_supervision"] = plan.deep_supervision;
  return format_json(json);
}

Plan read_plan(const std::filesystem::path& path) {
  const Json json = Json::read(path);
  check_format_version(json);
  json.allow_only({"format_version", "channels", "classes", "axes", "spacing", "patch_size", "widths", "kernels",
                   "strides", "batch_size", "foreground_share", "learning_rate", "weight_decay", "augmentation",
                   "overlap", "muon_learning_rate", "deep_supervision"});
  Plan plan;
  for (const Json& channel : json.at("channels").items(1, max_channels)) plan.channels.push_back(read_channel(channel));
  plan.classes = read_classes(json.at("classes"));
  plan.axes = json.at("axes").text();
  if (!std::ranges::is_permutation(plan.axes, std::string_view("RAS")))
    json.at("axes").refuse("R, A and S in any order");
  const std::vector<Json> spacing = json.at("spacing").items(3, 3);
  for (int axis = 0; axis < 3; ++axis) plan.spacing[axis] = spacing[axis].number(1e-9, 1e9);
  read_network(json, plan);
  plan.batch_size = json.at("batch_size").whole_number(1, 256);
  plan.foreground_share = json.at("foreground_share").number(0, 1);
  plan.learning_rate = json.at("learning_rate").number(0, 1);
  plan.weight_decay = json.at("weight_decay").number(0, 1);
  plan.augmentation = read_augmentation(json.at("augmentation"));
  plan.overlap = json.at("overlap").number(0, 0.9);
  plan.muon_learning_rate = number_or(0, json, "muon_learning_rate", 1);
  if (json.has("deep_supervision")) plan.deep_supervision = json.at("deep_supervision").whole_number(0, max_stages);
  return plan;
}

}  // namespace voxgrad::segment
