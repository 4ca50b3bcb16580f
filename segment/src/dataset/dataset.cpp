#include "dataset/dataset.hpp"

#include <algorithm>
#include <charconv>
#include <limits>
#include <set>

#include "fail.hpp"
#include "limits.hpp"
#include "log.hpp"
#include "text/json.hpp"
#include "text/text.hpp"

namespace voxgrad::segment {
namespace {

std::optional<std::int32_t> parse_whole_number(std::string_view text) {
  std::int32_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(value) : std::nullopt;
}

std::int32_t read_label(const Json& value) {
  if (const auto quoted = value.is_text() ? parse_whole_number(value.text()) : std::nullopt) return *quoted;
  return value.whole_number(std::numeric_limits<std::int32_t>::min(), std::numeric_limits<std::int32_t>::max());
}

/// The Decathlon writes {"1": "liver"}. nnU-Net writes {"liver": 1}, and {"whole": [1, 2]} for a union of labels.
void read_label_names(const Json& labels, Dataset& dataset) {
  std::vector<std::int32_t> in_unions;
  for (const auto& [key, value] : labels.members()) {
    if (const auto label = parse_whole_number(key); label && value.is_text()) {
      dataset.label_names[*label] = value.text();
    } else if (key == "ignore") {
      dataset.ignore_label = read_label(value);
    } else if (!value.is_array()) {
      dataset.label_names[read_label(value)] = key;
    } else if (const std::vector<Json> parts = value.items(); parts.size() == 1) {
      dataset.label_names[read_label(parts[0])] = key;
    } else {
      for (const Json& part : parts) in_unions.push_back(read_label(part));
    }
  }
  for (const std::int32_t label : in_unions) dataset.label_names.try_emplace(label, fmt::format("label {}", label));
}

/// {"0": "T1", "1": "T2"}, or a list.
std::vector<std::string> read_channel_names(const Json& channels) {
  if (channels.is_text()) return {channels.text()};
  std::vector<std::string> names;
  if (channels.is_array()) {
    for (const Json& name : channels.items(0, max_channels)) names.push_back(name.text());
    return names;
  }
  const std::vector<std::pair<std::string, Json>> members = channels.members();
  names.resize(members.size());
  for (const auto& [key, name] : members) {
    const std::int32_t channel = parse_whole_number(key).value_or(-1);
    if (channel < 0 || channel >= std::ssize(names)) channels.refuse("channels numbered from 0, without gaps");
    names[channel] = name.text();
  }
  return names;
}

/// Looks files up by folder and stem, so that a name in dataset.json still holds when its file has been unzipped.
class Finder {
 public:
  explicit Finder(std::vector<std::string>& problems) : problems_(problems) {}

  /// The file that `path` names, whatever its extension; empty if there is none.
  Path take(const Path& folder, const std::string& stem) {
    auto [entry, is_new] = folders_.try_emplace(folder);
    if (is_new && std::filesystem::exists(folder)) {
      for (const Path& file : list_scans(folder)) entry->second[scan_stem(file)].push_back(file);
    }
    const auto found = entry->second.find(stem);
    if (found == entry->second.end()) return {};
    const std::vector<Path>& files = found->second;
    if (files.size() > 1) {
      problems_.push_back(fmt::format("{}: {} has the same name; keep one", files[0].string(), files[1].string()));
    }
    taken_.insert(files.begin(), files.end());
    return files[0];
  }

  /// One file, or else those of channels 0, 1, ...
  std::vector<Path> take_image(const Path& folder, const std::string& stem) {
    if (Path whole = take(folder, stem); !whole.empty()) return {whole};
    std::vector<Path> files;
    while (true) {
      Path channel = take(folder, fmt::format("{}_{:04}", stem, files.size()));
      if (channel.empty()) return files;
      files.push_back(std::move(channel));
    }
  }

  bool is_taken(const Path& file) const { return taken_.contains(file); }

 private:
  std::vector<std::string>& problems_;
  std::map<Path, std::map<std::string, std::vector<Path>>> folders_;
  std::set<Path> taken_;
};

struct Pair {
  Path image;
  Path labels;
};

std::vector<Pair> read_pairs(const Json& training, const Path& folder) {
  const auto path_in = [&](const Json& value) {
    std::string text = value.text();
    std::replace(text.begin(), text.end(), '\\', '/');  // as a script on Windows writes it
    return (folder / text).lexically_normal();
  };
  std::vector<Pair> pairs;
  for (const Json& entry : training.items()) pairs.push_back({path_in(entry.at("image")), path_in(entry.at("label"))});
  return pairs;
}

}  // namespace

Dataset find_cases(const Path& folder) {
  if (!std::filesystem::is_directory(folder)) fail("{}: there is no such folder", folder.string());
  const Path images = (folder / "imagesTr").lexically_normal();
  const Path labels = (folder / "labelsTr").lexically_normal();

  Dataset dataset = {.folder = folder};
  std::vector<Pair> pairs;
  if (std::filesystem::exists(folder / "dataset.json")) {
    const Json json = Json::read(folder / "dataset.json");
    if (json.has("labels")) read_label_names(json.at("labels"), dataset);
    for (const char* key : {"modality", "channel_names"}) {
      if (json.has(key)) dataset.channel_names = read_channel_names(json.at(key));
    }
    if (json.has("training")) pairs = read_pairs(json.at("training"), folder);
  }
  const bool is_listed = !pairs.empty();
  if (!is_listed) {
    if (!std::filesystem::is_directory(images) || !std::filesystem::is_directory(labels)) {
      fail("{}: expected the scans in a folder imagesTr here, and their masks in labelsTr", folder.string());
    }
    std::set<std::string> stems;
    for (const Path& file : list_scans(labels)) {
      if (stems.insert(scan_stem(file)).second) pairs.push_back({images / file.filename(), file});
    }
  }
  std::stable_sort(pairs.begin(), pairs.end(), [](const Pair& a, const Pair& b) { return a.image < b.image; });

  Finder finder(dataset.problems);
  std::set<std::string> names;
  for (const Pair& pair : pairs) {
    Case found = {.name = as_utf8(scan_stem(pair.image)),
                  .images = finder.take_image(pair.image.parent_path(), scan_stem(pair.image)),
                  .labels = finder.take(pair.labels.parent_path(), scan_stem(pair.labels))};
    if (found.labels.empty()) {
      dataset.problems.push_back(pair.labels.string() + ": is listed in dataset.json, but missing");
    } else if (found.images.empty()) {
      dataset.problems.push_back(fmt::format("{}: has no image {}", found.labels.string(), pair.image.string()));
    } else if (!names.insert(found.name).second) {
      dataset.problems.push_back(pair.image.string() + ": another case has this name");
    } else {
      dataset.cases.push_back(std::move(found));
    }
  }

  for (const Path& file : std::filesystem::is_directory(images) ? list_scans(images) : std::vector<Path>()) {
    if (finder.is_taken(file)) continue;
    if (is_listed) {
      log_warning(file.string() + ": is not listed in dataset.json, and is left out");
    } else {
      dataset.problems.push_back(fmt::format("{}: has no mask of its name in {}", file.string(), labels.string()));
    }
  }
  if (dataset.cases.empty() && dataset.problems.empty()) {
    fail("{}: holds no scans; expected NIfTI files (.nii or .nii.gz)", images.string());
  }
  return dataset;
}

}  // namespace voxgrad::segment
