#include "folders/dataset_json.hpp"

#include <algorithm>

#include "fail.hpp"
#include "folders/limits.hpp"
#include "text/json.hpp"
#include "text/text.hpp"

namespace voxgrad::data {
namespace {

using Names = std::vector<std::string>;

const Names label_keys = {"labels"};
const Names channel_keys = {"channel_names", "channels"};
const Names modality_keys = {"modality", "modalities"};
const Names training_keys = {"training", "train"};
const Names dataset_keys = {"dataset"};
/// These describe the dataset, and change nothing. "relase" is the Decathlon's own spelling.
const Names descriptive_keys = {"name",
                                "description",
                                "reference",
                                "citation",
                                "licence",
                                "license",
                                "release",
                                "relase",
                                "converted_by",
                                "quantitative",
                                "file_ending",
                                "tensorImageSize",
                                "numTraining",
                                "numTest",
                                "test",
                                "regions_class_order",
                                "overwrite_image_reader_writer"};

/// From {"0": "T1", "1": "T2"}, from a list, or from one name.
Names read_channel_names(const Json& channels) {
  if (channels.is_text()) return {channels.text()};
  Names names;
  if (channels.is_array()) {
    for (const Json& name : channels.items(0, max_channels)) names.push_back(name.text());
    return names;
  }
  std::map<std::int32_t, std::string> numbered;
  for (const auto& [key, name] : channels.members()) {
    const bool is_new = numbered.emplace(parse_whole_number(key).value_or(-1), name.text()).second;
    if (!is_new) channels.refuse("one name for each channel number");
  }
  for (const auto& [channel, name] : numbered) {
    if (channel != std::ssize(names)) channels.refuse("channels numbered from 0, without gaps");
    names.push_back(name);
  }
  return names;
}

/// From {"image": path, "label": path}, where the image may be a list with a path for each channel.
CaseFiles read_case(const Json& entry, const Path& folder) {
  const auto member = [&](const Names& names) {
    const std::optional<Json> found = entry.find(names);
    if (!found) fail("{}: {} is missing", entry.where(), json_text(names[0]));
    return *found;
  };
  const auto read_path = [&](const Json& value) {
    std::string text = value.text();
    std::replace(text.begin(), text.end(), '\\', '/');  // as a script on Windows writes it
    const Path path = (folder / text).lexically_normal();
    return path.has_filename() ? path : path.parent_path();
  };
  CaseFiles item;
  const Json images = member({"image", "images"});
  for (const Json& image : images.is_array() ? images.items(1, max_channels) : std::vector{images}) {
    item.images.push_back(read_path(image));
  }
  item.labels = read_path(member({"label", "labels"}));
  item.name = case_name(item.images[0]);
  if (item.images.size() > 1) item.name = without_first_channel(item.name);
  return item;
}

}  // namespace

DatasetJson read_dataset_json(const Path& file) {
  const Json json = Json::read(file);
  DatasetJson result;
  if (const auto labels = json.find(label_keys)) result.labels = read_labels_entry(*labels, result.warnings);

  if (const auto modality = json.find(modality_keys)) result.channel_names = read_channel_names(*modality);
  if (const auto channels = json.find(channel_keys)) {
    const Names names = read_channel_names(*channels);
    if (!result.channel_names.empty() && names != result.channel_names) {
      result.warnings.push_back(channels->where() + ": differs from \"modality\", and is used in its place");
    }
    result.channel_names = names;
  }

  // nnU-Net's "dataset" is an object with an entry for each case's name. The Decathlon's "training" is a list.
  if (const auto dataset = json.find(dataset_keys); dataset && dataset->is_object()) {
    for (const auto& [name, entry] : dataset->members()) {
      result.cases.push_back(read_case(entry, file.parent_path()));
      result.cases.back().name = name;
    }
  } else if (dataset && !dataset->is_text()) {
    dataset->refuse(R"(an object with {"images": [...], "label": ...} for each case)");
  }
  if (const auto training = json.find(training_keys); training && result.cases.empty()) {
    for (const Json& entry : training->items()) result.cases.push_back(read_case(entry, file.parent_path()));
  } else if (training) {
    result.warnings.push_back(training->where() + ": has no effect, since \"dataset\" lists the cases");
  }

  for (const auto& [key, value] : json.members()) {
    bool is_known = false;
    for (const Names& keys : {label_keys, channel_keys, modality_keys, training_keys, dataset_keys, descriptive_keys}) {
      is_known |= is_one_of(key, keys);
    }
    if (!is_known) result.warnings.push_back(value.where() + ": this key is not understood, and has no effect");
  }
  return result;
}

}  // namespace voxgrad::data
