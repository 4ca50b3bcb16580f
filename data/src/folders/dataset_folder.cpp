#include "folders/dataset_folder.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "fail.hpp"
#include "text/text.hpp"

namespace voxgrad::data {
namespace {

namespace fs = std::filesystem;

/// Looks scans up by folder and stem, so that a path in dataset.json still holds after its file has been unzipped. It
/// remembers which files it has handed out.
class ScanIndex {
 public:
  explicit ScanIndex(std::vector<std::string>& problems) : problems_(problems) {}

  /// The scan that has this stem, whatever its extension. The path is empty if there is none.
  Path take(const Path& folder, const std::string& stem) {
    auto [entry, is_new] = folders_.try_emplace(folder);
    if (is_new && fs::is_directory(folder / ".")) {
      for (const Path& file : list_folder(folder / ".").scans) {
        entry->second[scan_stem(file)].push_back(folder / file.filename());
      }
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

  /// The one file that `path` names or, failing that, the files of its channels 0, 1, ...
  std::vector<Path> take_image(const Path& path) {
    if (Path whole = take(path.parent_path(), scan_stem(path)); !whole.empty()) return {whole};
    std::vector<Path> files;
    while (true) {
      Path channel = take(path.parent_path(), fmt::format("{}_{:04}", scan_stem(path), files.size()));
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

/// For each mask in `labels`, a case that expects an image of the same name.
std::vector<CaseFiles> cases_named_by_masks(const Path& images, const Path& labels) {
  std::vector<CaseFiles> cases;
  std::set<std::string> stems;
  for (const Path& file : list_folder(labels).scans) {
    if (stems.insert(scan_stem(file)).second) cases.push_back({case_name(file), {images / file.filename()}, file});
  }
  return cases;
}

/// A NIfTI file without its partner stops the training. A file of another format is often just a preview or an export.
void report_unpaired(DatasetFolder& dataset, const Path& file, const std::string& what) {
  const std::string_view format = scan_format(file);
  if (format == "RTSTRUCT")
    return dataset.problems.push_back(fmt::format("{}: {}", file.string(), why_unreadable(format).value_or("")));
  const bool is_problem = format == "NIfTI" || !dataset.json.cases.empty();
  (is_problem ? dataset.problems : dataset.warnings).push_back(fmt::format("{}: {}", file.string(), what));
}

/// Finds the files of the wanted cases, and adds those that are whole to the dataset.
void add_cases(DatasetFolder& dataset, std::vector<CaseFiles> wanted, ScanIndex& index) {
  std::ranges::stable_sort(wanted, {}, [](const CaseFiles& item) { return item.images[0]; });
  std::set<std::string> names;
  for (const CaseFiles& item : wanted) {
    CaseFiles found = {.name = item.name, .labels = index.take(item.labels.parent_path(), scan_stem(item.labels))};
    Path missing;
    for (const Path& image : item.images) {
      const std::vector<Path> files = index.take_image(image);
      if (files.empty()) missing = image;
      found.images.insert(found.images.end(), files.begin(), files.end());
    }
    if (found.labels.empty()) {
      dataset.problems.push_back(item.labels.string() + ": is listed in dataset.json, but missing");
    } else if (!missing.empty()) {
      report_unpaired(dataset, found.labels, "has no image " + missing.string());
    } else if (!names.insert(found.name).second) {
      dataset.problems.push_back(item.images[0].string() + ": another case has this name");
    } else {
      dataset.cases.push_back(std::move(found));
    }
  }
}

std::vector<CaseFiles> find_unlisted(const Path& images, const Path& labels, const ScanIndex& listed) {
  DatasetFolder all;
  ScanIndex index(all.problems);
  add_cases(all, cases_named_by_masks(images, labels), index);
  std::erase_if(all.cases, [&](const CaseFiles& item) { return listed.is_taken(item.labels); });
  return all.cases;
}

}  // namespace

DatasetFolder find_cases(const Path& folder) {
  if (!fs::is_directory(folder)) fail("{}: there is no such folder", folder.string());
  const Path images = (folder / "imagesTr").lexically_normal();
  const Path labels = (folder / "labelsTr").lexically_normal();
  const bool has_usual_folders = fs::is_directory(images) && fs::is_directory(labels);

  DatasetFolder dataset = {.folder = folder};
  if (fs::exists(folder / "dataset.json")) dataset.json = read_dataset_json(folder / "dataset.json");
  dataset.warnings = dataset.json.warnings;
  const bool is_listed = !dataset.json.cases.empty();
  if (!is_listed && !has_usual_folders) {
    fail("{}: expected the scans in a folder imagesTr here, and their masks in labelsTr, but there is no {}",
         folder.string(), fs::is_directory(folder / "imagesTr") ? "labelsTr" : "imagesTr");
  }

  ScanIndex index(dataset.problems);
  add_cases(dataset, is_listed ? dataset.json.cases : cases_named_by_masks(images, labels), index);
  if (is_listed && has_usual_folders) dataset.unlisted = find_unlisted(images, labels, index);

  const FolderListing listing = fs::is_directory(images) ? list_folder(images) : FolderListing();
  if (const auto warning = listing.warning(); warning && !is_listed) dataset.warnings.push_back(*warning);
  for (const Path& file : listing.scans) {
    if (index.is_taken(file)) continue;
    if (is_listed) {
      dataset.warnings.push_back(file.string() + ": is not listed in dataset.json, and is left out");
    } else {
      report_unpaired(dataset, file, "has no mask of its name in " + labels.string());
    }
  }
  if (dataset.cases.empty() && dataset.problems.empty()) {
    fail("{}: holds no scans that have a mask; expected files such as .nii or .nii.gz{}", images.string(),
         dataset.warnings.empty() ? "" : fmt::format("\n  {}", fmt::join(dataset.warnings, "\n  ")));
  }
  return dataset;
}

SegmentLabels label_segments(const std::vector<CaseFiles>& cases, const VolumeIO& io, const Labelling& known) {
  std::vector<Path> masks(cases.size());
  std::ranges::transform(cases, masks.begin(), &CaseFiles::labels);
  return {masks, io, known.segment_names()};
}

void throw_problems(const Path& folder, std::vector<std::string> problems) {
  if (problems.empty()) return;
  std::transform(problems.begin(), problems.end(), problems.begin(), printable);
  fail("{} has {} problem{}:\n  {}", folder.string(), problems.size(), problems.size() == 1 ? "" : "s",
       fmt::join(problems, "\n  "));
}

std::vector<Path> enclosing_folders(const Path& path) {
  std::error_code unreadable;
  std::set<Path> folders;
  for (Path folder : {fs::absolute(path).lexically_normal(), fs::weakly_canonical(fs::absolute(path), unreadable)}) {
    if (!folder.has_filename()) folder = folder.parent_path();
    for (int level = 0; level <= 3; ++level, folder = folder.parent_path()) folders.insert(folder);
  }
  return {folders.begin(), folders.end()};
}

std::vector<CaseFiles> cases_around(const Path& path) {
  std::vector<CaseFiles> cases;
  for (const Path& folder : enclosing_folders(path)) {
    if (std::error_code unreadable; !fs::exists(folder / "dataset.json", unreadable)) continue;
    try {
      const DatasetFolder dataset = find_cases(folder);
      cases.insert(cases.end(), dataset.cases.begin(), dataset.cases.end());
    } catch (const std::exception&) {
      continue;  // the user has not asked for this dataset, so its faults are no reason to fail
    }
  }
  return cases;
}

// A dataset.json speaks for the folders right beside it, such as labelsTr and labelsTs, and for the masks that it
// lists.
Labelling labelling_around(const Path& masks) {
  std::error_code unreadable;
  const Path own = fs::is_directory(masks) ? masks : fs::absolute(masks).parent_path();
  const auto is_own = [&](const Path& folder) { return fs::equivalent(folder, own, unreadable); };
  for (const Path& folder : enclosing_folders(own)) {
    if (!fs::exists(folder / "dataset.json", unreadable)) continue;
    const bool is_near = is_own(folder) || std::ranges::any_of(fs::directory_iterator(folder, unreadable), is_own);
    try {
      const DatasetJson json = read_dataset_json(folder / "dataset.json");
      const auto is_listed = [&](const CaseFiles& item) { return is_own(item.labels.parent_path()); };
      if (is_near || std::ranges::any_of(json.cases, is_listed)) return json.labels;
    } catch (const Error&) {
      if (is_near) throw;
    }
  }
  return {};
}

}  // namespace voxgrad::data
