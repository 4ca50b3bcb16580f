#include "predict/mask_folder.hpp"

#include <algorithm>
#include <limits>
#include <nlohmann/json.hpp>

#include "atomic_file.hpp"
#include "fail.hpp"
#include "file_lock.hpp"
#include "fingerprint.hpp"
#include "folders/dataset_folder.hpp"
#include "log.hpp"
#include "text/text.hpp"

namespace voxgrad::segment {
namespace {

namespace fs = std::filesystem;

constexpr const char* records_folder = ".voxseg";

Path record_file(const Path& mask) {
  return mask.parent_path() / records_folder / (mask.filename().string() + ".json");
}

std::string fingerprint_of_files(const Path& mask) {
  return Fingerprint().add_file(mask).add_file(voxel_file(mask)).text();
}

/// Also true for a link that leads nowhere.
bool is_there(const Path& file) { return fs::exists(fs::symlink_status(file)); }

void write_record(const Path& mask, const MaskRecord& record) {
  nlohmann::ordered_json json = {{"scan", record.origin.scan}, {"recipe", record.origin.recipe},
                                 {"written", record.written},  {"labels", write_labelling(record.labels)},
                                 {"doubt", record.doubt},      {"structures", nlohmann::ordered_json::array()}};
  for (const PredictedStructure& item : record.structures) {
    json["structures"].push_back({{"label", item.label}, {"ml", item.ml}, {"doubt", item.doubt}});
  }
  AtomicFile file("saving", record_file(mask));
  file.write(format_json(json));
  file.commit(Flush::No);  // if it is lost, the mask only counts as someone else's
}

}  // namespace

std::optional<MaskRecord> read_mask_record(const Path& mask) try {
  using Label = std::numeric_limits<std::int32_t>;
  if (std::error_code unreadable; !fs::exists(record_file(mask), unreadable)) return std::nullopt;
  const Json json = Json::read(record_file(mask));
  MaskRecord record = {.origin = {json.at("scan").text(), json.at("recipe").text()},
                       .written = json.at("written").text(),
                       .labels = read_labelling(json.at("labels")),
                       .doubt = json.at("doubt").number(0, 1)};
  for (const Json& item : json.at("structures").items()) {
    const auto label = static_cast<std::int32_t>(item.at("label").whole_number(Label::min(), Label::max()));
    record.structures.push_back(
        {label, record.labels.names[label], item.at("ml").number(0, INFINITY), item.at("doubt").number(0, 1)});
  }
  return record;
} catch (const Error&) {
  return std::nullopt;  // a damaged record vouches for nothing
}

bool is_mask(const Path& file, const VolumeIO& io) try {
  // A link is also looked up where it leads.
  std::error_code unreadable;
  return fs::exists(record_file(file), unreadable) ||
         fs::exists(record_file(fs::canonical(file, unreadable)), unreadable) ||
         (io.read_segments && io.read_segments(file));
} catch (const Error&) {
  return false;  // reading it will report what is wrong
}

// Comparing the folders themselves also catches a link, another letter case, and a second mount of the same disk.
void check_may_hold_masks(const Path& folder, const std::vector<Path>& scans) {
  std::error_code missing;
  const auto lies_there = [&](const Path& file) {
    return !fs::is_directory(file, missing) &&
           (fs::equivalent(fs::absolute(file).parent_path(), folder, missing) ||
            fs::equivalent(fs::canonical(file, missing).parent_path(), folder, missing));
  };
  if (std::ranges::any_of(scans, lies_there)) {
    fail("{}: holds the scans, which their masks would replace; choose another folder", folder.string());
  }
  if (!fs::is_directory(folder)) return;
  bool is_dataset = std::ranges::any_of(cases_around(folder), [&](const CaseFiles& item) {
    return lies_there(item.labels) || std::ranges::any_of(item.images, lies_there);
  });
  for (const Path& name : {fs::absolute(folder / "").lexically_normal().parent_path(), fs::canonical(folder)}) {
    is_dataset |= is_one_of(name.filename(), {"imagesTr", "labelsTr", "imagesTs", "labelsTs"}) &&
                  !list_folder(folder, [](const Path& file) { return is_mask(file, {}); }).scans.empty();
  }
  if (is_dataset) fail("{}: holds a dataset's own scans or masks; choose another folder", folder.string());
}

MaskFolder::MaskFolder(Path folder, bool overwrite) : folder_(std::move(folder)), overwrite_(overwrite) {
  make_folder(folder_ / records_folder);
}

FileLock MaskFolder::lock() const { return FileLock(folder_ / records_folder / "lock"); }

Path MaskFolder::claim(const std::string& name, const Path& scan) {
  Path mask = folder_ / name;
  if (!claimed_.insert(mask).second) fail("{}: another scan's mask is already {}", scan.string(), mask.string());
  return mask;
}

bool MaskFolder::needs_writing(const Path& file, const MaskOrigin& origin) const {
  const auto refuse = [&](std::string_view why) {
    fail("{}: {}, so it is not replaced; move it away, choose another folder, or use --overwrite", file.string(), why);
  };
  if (overwrite_ || (!is_there(file) && !is_there(voxel_file(file)))) return true;
  const std::optional<MaskRecord> record = read_mask_record(file);
  if (!record) refuse("is not known to be a mask that voxseg wrote");
  if (record->origin.scan != origin.scan) refuse("is the mask of another scan");
  if (std::error_code unreadable; !is_there(file) || fs::file_size(file, unreadable) == 0) return true;
  const bool is_edited = record->written != fingerprint_of_files(file);
  if (record->origin.recipe != origin.recipe && is_edited) refuse("has been changed since voxseg wrote it");
  if (is_edited) log_info(file.string() + ": has been changed since it was predicted, and is kept");
  return record->origin.recipe != origin.recipe;
}

// Predicting took time, in which an editor or another process may have written the file.
void MaskFolder::save(const Path& file, MaskRecord record, const std::function<void()>& write) const {
  const FileLock held = lock();
  if (!needs_writing(file, record.origin)) return;
  for (const Path& part : {file, voxel_file(file)}) {
    if (fs::is_symlink(part)) fs::remove(part);  // what it leads to lies outside the folder
  }
  write();
  record.written = fingerprint_of_files(file);
  write_record(file, record);
}

}  // namespace voxgrad::segment
