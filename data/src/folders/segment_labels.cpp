#include "folders/segment_labels.hpp"

#include <algorithm>
#include <set>

#include "fail.hpp"
#include "folders/labelling.hpp"
#include "log.hpp"
#include "text/json.hpp"
#include "text/text.hpp"

namespace voxgrad::data {
namespace {

/// Slicer calls a new segment "Segment_3", and voxseg an unnamed class "label 3". Neither says what it is, but
/// "Segment 3" is a part of the liver.
bool has_own_name(const MaskSegment& segment) {
  const std::string start = lower_case(segment.name.substr(0, segment.name.find_last_not_of("0123456789_") + 1));
  return !structure_key(segment.name).empty() && start != "segment" && start != "label" && start != "label ";
}

/// Where one name occurs.
struct NameUse {
  std::string name;
  std::set<std::int32_t> values;  ///< a segment beyond the first layer counts as -1, since its value means nothing
  std::set<Path> masks;
};

using NameUses = std::map<std::string, NameUse>;

NameUses find_name_uses(const std::vector<Path>& masks, const VolumeIO& io) {
  NameUses uses;
  for (const Path& mask : io.read_segments ? masks : std::vector<Path>()) {
    try {
      for (const MaskSegment& segment : io.read_segments(mask).value_or(std::vector<MaskSegment>())) {
        if (!has_own_name(segment)) continue;
        NameUse& use = uses.try_emplace(structure_key(segment.name), NameUse{segment.name, {}, {}}).first->second;
        use.values.insert(segment.layer == 0 ? segment.value : -1);
        use.masks.insert(mask);
      }
    } catch (const Error&) {
      continue;  // reading the mask will report it
    }
  }
  return uses;
}

template <class T>
bool have_any_in_common(const std::set<T>& a, const std::set<T>& b) {
  return std::ranges::any_of(a, [&](const T& item) { return b.contains(item); });
}

bool has_value_to_itself(const NameUse& use, const NameUses& uses) {
  const auto shares = [&](const auto& other) { return have_any_in_common(use.values, other.second.values); };
  return use.values.size() == 1 && !use.values.contains(-1) && std::ranges::count_if(uses, shares) == 1;
}

bool differ_by_one_letter(std::string_view a, std::string_view b) {
  for (; !a.empty() && b.starts_with(a.front()); b.remove_prefix(1)) a.remove_prefix(1);
  for (; !a.empty() && b.ends_with(a.back()); b.remove_suffix(1)) a.remove_suffix(1);
  return a.size() <= 1 && b.size() <= 1 && fmt::format("{}{}", a, b).find_first_of("0123456789") == std::string::npos;
}

/// Names that never meet in one mask, and share a value or all but one letter, may be one structure or two.
void check_names_are_distinct(const NameUses& uses) {
  for (const auto& [key, use] : uses) {
    for (const auto& [other_key, other] : uses) {
      const bool are_alike = have_any_in_common(use.values, other.values) || differ_by_one_letter(key, other_key);
      if (key >= other_key || !are_alike || have_any_in_common(use.masks, other.masks)) continue;
      fail(
          "{}: has the segment {} where {} has {}, and no mask has both. If they are one structure, give them one "
          "name; if they are two, list both as labels in dataset.json",
          use.masks.begin()->string(), json_text(use.name), other.masks.begin()->string(), json_text(other.name));
    }
  }
}

}  // namespace

SegmentLabels::SegmentLabels(const std::vector<Path>& masks, const VolumeIO& io, const LabelNames& known) {
  NameUses uses = find_name_uses(masks, io);
  labels_ = {{"background", 0}};
  for (const auto& [label, name] : known) labels_[structure_key(name)] = label;
  uses.erase("background");
  for (const auto& [key, use] : uses) {
    if (!labels_.contains(key)) continue;
    names_[labels_.at(key)] = use.name;
    const auto is_moved = [label = labels_.at(key)](std::int32_t value) { return value != -1 && value != label; };
    has_moved_segments_ |= std::ranges::any_of(use.values, is_moved);
  }
  const auto keeps_value = [&](const auto& entry) { return has_value_to_itself(entry.second, uses); };
  is_renumbered_ = known.empty() && !std::ranges::all_of(uses, keeps_value);
  if (is_renumbered_) check_names_are_distinct(uses);

  for (const auto& [key, use] : uses) {
    const std::int32_t label = is_renumbered_ ? std::ssize(names_) + 1 : *use.values.begin();
    if (labels_.contains(key) || names_.contains(label) || (!is_renumbered_ && !has_value_to_itself(use, uses)))
      continue;
    if (known.contains(label)) {
      log_warning_once(fmt::format("the segment {} has the value {} in every mask, so it is taken for {}",
                                   json_text(use.name), label, json_text(known.at(label))));
    }
    labels_[key] = label;
    names_[label] = use.name;
  }
}

std::optional<std::int32_t> SegmentLabels::ignored() const {
  const auto found = labels_.find("ignore");
  return found == labels_.end() ? std::nullopt : std::optional(found->second);
}

void SegmentLabels::check_values_hold(const Path& file) const {
  if (!is_renumbered_) return;
  fail(
      "{}: has a structure without a name, and the other masks disagree on what its value stands for; name it, or give "
      "the labels in dataset.json",
      file.string());
}

std::int32_t SegmentLabels::label_of(const MaskSegment& segment, const std::vector<MaskSegment>& all,
                                     const Path& file) const {
  const auto by_name = [&](const MaskSegment& one) {
    return has_own_name(one) ? labels_.find(structure_key(one.name)) : labels_.end();
  };
  if (by_name(segment) != labels_.end()) return by_name(segment)->second;
  if (has_own_name(segment)) {
    fail("{}: has the segment {}, which is not among the labels; rename it, or add it to dataset.json", file.string(),
         json_text(segment.name));
  }
  check_values_hold(file);
  // Each layer counts from 1 again, so there it is the number in the name that tells which segment this is.
  const std::string digits = segment.name.substr(segment.name.find_last_not_of("0123456789") + 1, 9);
  const std::int32_t label = segment.layer == 0 ? segment.value : digits.empty() ? 0 : std::stoi(digits);
  const auto claims_label = [&](const MaskSegment& other) {
    if (by_name(other) != labels_.end()) return by_name(other)->second == label;
    return segment.layer != 0 && other.layer == 0 && other.value == label;
  };
  if (label == 0 || has_moved_segments_ || std::ranges::any_of(all, claims_label)) {
    fail("{}: has a segment without a name of its own, of the value {} in layer {}; name it as its label is named",
         file.string(), segment.value, segment.layer);
  }
  return label;
}

Tensor SegmentLabels::merge(const Tensor& layers, const std::vector<MaskSegment>& segments, const Path& file) const {
  const std::int64_t voxels = layers.numel() / layers.size(0);
  Tensor merged = zeros({1, layers.size(1), layers.size(2), layers.size(3)}, DType::Int32);
  std::int32_t* const labels = merged.data<std::int32_t>();
  LabelNames drawn;
  std::map<std::pair<std::int32_t, std::int32_t>, std::int64_t> overlaps;
  for (std::int64_t layer = 0; layer < layers.size(0); ++layer) {
    const std::int32_t* const values = layers.data<std::int32_t>() + layer * voxels;
    std::map<std::int32_t, std::int32_t> table = {{0, 0}};
    const auto look_up = [&](std::int32_t value) {
      if (table.contains(value)) return table.at(value);
      const auto found = std::ranges::find_if(
          segments, [&](const MaskSegment& one) { return one.layer == layer && one.value == value; });
      const MaskSegment segment = found == segments.end() ? MaskSegment{"", layer, value} : *found;
      table[value] = label_of(segment, segments, file);
      drawn.emplace(table[value], segment.name);
      return table[value];
    };
    // Values come in long runs, so the table is looked up once for each run.
    for (std::int64_t i = 0; i < voxels;) {
      const std::int32_t value = values[i];
      for (const std::int32_t label = look_up(value); i < voxels && values[i] == value; ++i) {
        if (label == 0) continue;
        if (labels[i] != 0 && labels[i] != label) ++overlaps[{labels[i], label}];
        labels[i] = label;
      }
    }
  }
  if (overlaps.empty()) return merged;
  std::vector<std::string> pairs;
  pairs.reserve(overlaps.size());
  for (const auto& [both, count] : overlaps) {
    pairs.push_back(fmt::format("{} and {} in {} voxel{}", json_text(drawn[both.first]), json_text(drawn[both.second]),
                                count, count == 1 ? "" : "s"));
  }
  fail(
      "{}: a voxel can have only one label, but these segments overlap: {}. Subtract one from the other, with Slicer's "
      "Logical operators",
      file.string(), short_list(pairs));
}

}  // namespace voxgrad::data
