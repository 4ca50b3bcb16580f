#include "plan/plan.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <set>

#include "fail.hpp"
#include "limits.hpp"
#include "text/json.hpp"
#include "text/text.hpp"

namespace voxgrad::segment {
namespace {

constexpr std::size_t max_stages = 8;
constexpr std::int64_t max_width = 1024;
constexpr std::int64_t max_patch_voxels = 1 << 24;

template <class Triple>
std::string triple(const Triple& value) {
  return fmt::format("[{}, {}, {}]", value[0], value[1], value[2]);
}

template <class T, class Write>
std::string list(const std::vector<T>& values, std::string_view separator, const Write& write) {
  std::vector<std::string> parts(values.size());
  std::transform(values.begin(), values.end(), parts.begin(), write);
  return join(parts, separator);
}

std::string write_channel(const PlanChannel& channel) {
  const std::string how =
      channel.window        ? fmt::format(R"("window", "window": [{}, {}])", channel.window->low, channel.window->high)
      : channel.logarithmic ? R"("per_case_log")"
                            : R"("per_case")";
  return fmt::format(R"({{"name": {}, "normalization": {}}})", json_text(channel.name), how);
}

std::string write_class(const PlanClass& item) {
  return fmt::format(R"({{"label": {}, "name": {}, "keep_largest": {}}})", item.label, json_text(item.name),
                     item.keep_largest);
}

Int3 read_triple(const Json& json, std::int64_t most) {
  const std::vector<Json> items = json.items(3, 3);
  return {items[0].whole_number(1, most), items[1].whole_number(1, most), items[2].whole_number(1, most)};
}

PlanChannel read_channel(const Json& json) {
  json.allow_only({"name", "normalization", "window"});
  PlanChannel channel = {.name = json.at("name").text()};
  const Json how = json.at("normalization");
  channel.logarithmic = how.text() == "per_case_log";
  if (how.text() == "per_case" || channel.logarithmic) return channel;
  if (how.text() != "window") how.refuse(R"("per_case", "per_case_log" or "window")");
  constexpr double most = std::numeric_limits<float>::max();
  const std::vector<Json> ends = json.at("window").items(2, 2);
  channel.window = {ends[0].number(-most, most), ends[1].number(-most, most)};
  if (channel.window->low >= channel.window->high) json.at("window").refuse("the low end, then a higher one");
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

Augmentation read_augmentation(const Json& json) {
  json.allow_only({"rotation", "scale", "intensity", "mirror"});
  return {.rotation = json.at("rotation").number(0, 180),
          .scale = json.at("scale").number(0, 1),
          .intensity = json.at("intensity").number(0, 0.5),
          .mirror = json.at("mirror").boolean()};
}

}  // namespace

void check_format_version(const Json& file) {
  const Json version = file.at("format_version");
  if (version.whole_number(1, std::numeric_limits<int>::max()) > format_version) {
    version.refuse(fmt::format("version {} or lower (a newer voxgrad wrote this)", format_version));
  }
}

UNet3dOptions Plan::network() const {
  return {.in_channels = std::ssize(channels),
          .classes = std::ssize(classes),
          .widths = widths,
          .kernels = kernels,
          .strides = strides};
}

Int3 Plan::grid_size(Int3 size, const Spacing& scan_spacing, const std::string& name) const {
  std::array<double, 3> sizes = {};
  for (int axis = 0; axis < 3; ++axis) {
    // Resampling blurs, which is not worth it for the last 2%.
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
  return fmt::format(
      R"({{
  "format_version": {},
  "channels": [
    {}
  ],
  "classes": [
    {}
  ],
  "axes": "{}",
  "spacing": {},
  "patch_size": {},
  "widths": [{}],
  "kernels": [{}],
  "strides": [{}],
  "batch_size": {},
  "foreground_share": {},
  "learning_rate": {},
  "weight_decay": {},
  "augmentation": {{"rotation": {}, "scale": {}, "intensity": {}, "mirror": {}}},
  "overlap": {}
}}
)",
      format_version, list(plan.channels, ",\n    ", write_channel), list(plan.classes, ",\n    ", write_class),
      plan.axes, triple(plan.spacing), triple(plan.patch_size),
      list(plan.widths, ", ", [](std::int64_t width) { return std::to_string(width); }),
      list(plan.kernels, ", ", triple<Int3>), list(plan.strides, ", ", triple<Int3>), plan.batch_size,
      plan.foreground_share, plan.learning_rate, plan.weight_decay, plan.augmentation.rotation, plan.augmentation.scale,
      plan.augmentation.intensity, plan.augmentation.mirror, plan.overlap);
}

Plan read_plan(const std::filesystem::path& path) {
  const Json json = Json::read(path);
  check_format_version(json);
  json.allow_only({"format_version", "channels", "classes", "axes", "spacing", "patch_size", "widths", "kernels",
                   "strides", "batch_size", "foreground_share", "learning_rate", "weight_decay", "augmentation",
                   "overlap"});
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
  return plan;
}

}  // namespace voxgrad::segment
