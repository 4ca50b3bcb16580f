#include "plan/run_folder.hpp"

#include <unistd.h>

#include <limits>
#include <nlohmann/json.hpp>

#include "atomic_file.hpp"
#include "fail.hpp"
#include "limits.hpp"
#include "log.hpp"
#include "plan/plan.hpp"
#include "text/json.hpp"

namespace voxgrad::segment {
namespace {

template <class T>
nlohmann::ordered_json or_null(const std::optional<T>& value) {
  return value ? nlohmann::ordered_json(*value) : nlohmann::ordered_json();
}

}  // namespace

std::vector<Path> RunFolder::runs() const {
  if (!is_cross_validation()) return {root};
  std::vector<Path> folders(read_folds().folds);
  for (std::int64_t number = 0; number < std::ssize(folders); ++number) folders[number] = fold(number);
  return folders;
}

void RunFolder::check_is_run() const {
  if (!is_run()) fail("{}: expected a run folder, with a run.json in it", root.string());
  check_format_version(Json::read(settings));
}

void RunFolder::check_has_model() const {
  if (is_cross_validation()) {
    fail("{}: holds a cross-validation; name one of its runs, such as {}", root.string(), fold(0).string());
  }
  if (is_run()) check_is_run();
  if (std::filesystem::exists(weights)) return;
  if (is_run()) fail("{}: has no weights yet; resume its training", root.string());
  fail("{}: expected a run folder, with plan.json, model.json and weights.safetensors in it", root.string());
}

void RunFolder::check_is_free() const {
  if (is_run() || is_cross_validation()) {
    fail("{}: holds a {} already; resume it, or choose another folder", root.string(),
         is_run() ? "run" : "cross-validation");
  }
  const auto refuse = [](const Path& file) { fail("{}: would be replaced; choose another folder", file.string()); };
  for (const Path& file : {weights, checkpoint, log, validation, report}) {
    if (std::filesystem::exists(file)) refuse(file);
  }
  // An interrupted start may have left its own notes.
  if (std::filesystem::exists(notes) && !Json::read(notes).has("training_scans")) refuse(notes);
}

void RunFolder::check_can_resume() const {
  if (std::filesystem::exists(checkpoint) || !std::filesystem::exists(weights)) return;
  fail(
      "{}: has trained weights but no {}, so it cannot be resumed, and a new start would replace them; put the "
      "checkpoint back, or choose another folder",
      root.string(), checkpoint.filename().string());
}

RunSettings RunFolder::read_settings() const {
  using Label = std::numeric_limits<std::int32_t>;
  const Json json = Json::read(settings);
  check_format_version(json);
  RunSettings chosen = {.seed = static_cast<std::uint64_t>(json.at("seed").whole_number(0, max_seed))};
  if (json.has("steps")) {
    chosen.steps = json.at("steps").whole_number(1, max_steps);
  } else {
    chosen.minutes = json.at("minutes").number(0, max_minutes);
  }
  if (json.has("ignore_label")) chosen.ignore_label = json.at("ignore_label").whole_number(Label::min(), Label::max());
  if (json.has("init")) chosen.init = json.at("init").text();
  const auto read_marks = [](const Json& parent, const char* key) {
    std::set<std::string> marks;
    for (const Json& mark : parent.has(key) ? parent.at(key).items() : std::vector<Json>()) marks.insert(mark.text());
    return marks;
  };
  chosen.learned = json.has("learned_from") ? read_marks(json.at("learned_from"), "now") : read_marks(json, "train");
  if (json.has("learned_from")) chosen.learned_before = read_marks(json.at("learned_from"), "before");
  return chosen;
}

ModelNotes RunFolder::read_notes(const Plan& its_plan) const {
  const bool has_notes = std::filesystem::exists(notes);
  if (!has_notes && !is_run()) return {guess_scans(its_plan)};
  const Json json = Json::read(has_notes ? notes : settings);
  check_format_version(json);
  return {json.has("training_scans") ? read_scans(json.at("training_scans")) : guess_scans(its_plan),
          has_notes ? read_labelling(json.at("labels")) : Labelling{.ignored = read_settings().ignore_label}};
}

void RunFolder::write_settings(const RunSettings& chosen, const ModelNotes& own, const DatasetFolder& dataset,
                               const Split& split) const {
  using nlohmann::ordered_json;
  const ordered_json shared = {{"format_version", format_version},
                               {"labels", write_labelling({.ignored = own.labels.ignored,
                                                           .regions = own.labels.regions,
                                                           .ignored_name = own.labels.ignored_name})},
                               {"training_scans", write_scans(own.training_scans)}};
  write_atomically("saving", notes, format_json(shared));

  const auto names = [&](const std::vector<std::size_t>& indices) {
    ordered_json list = ordered_json::array();
    for (const std::size_t index : indices) list.push_back(dataset.cases[index].name);
    return list;
  };
  const ordered_json json = {{"format_version", format_version},
                             {"seed", chosen.seed},
                             {"steps", or_null(chosen.steps)},
                             {"minutes", or_null(chosen.minutes)},
                             {"ignore_label", or_null(chosen.ignore_label)},
                             {"init", or_null(chosen.init)},
                             {"training_scans", write_scans(own.training_scans)},
                             {"train", names(split.training)},
                             {"val", names(split.validation)},
                             {"test", names(split.test)},
                             {"learned_from", {{"now", chosen.learned}, {"before", chosen.learned_before}}}};
  write_atomically("saving", settings, format_json(json));
}

FoldSettings RunFolder::read_folds() const {
  const Json json = Json::read(folds);
  check_format_version(json);
  FoldSettings chosen = {.folds = json.at("folds").whole_number(2, max_folds)};
  if (json.has("minutes")) chosen.minutes = json.at("minutes").number(0, max_minutes);
  return chosen;
}

void RunFolder::write_folds(const FoldSettings& chosen) const {
  const nlohmann::ordered_json json = {
      {"format_version", 2}, {"folds", chosen.folds}, {"minutes", or_null(chosen.minutes)}};
  write_atomically("saving", folds, format_json(json));
}

// The lock is on a file of its own, because NFS cannot lock a folder.
RunLock::RunLock(const RunFolder& folder) : file_(folder.lock), held_(file_, /*waits=*/false) {
  if (held_.result() == LockResult::Busy) fail("{}: another process is training in this folder", folder.root.string());
  if (held_.result() == LockResult::Unsupported) {
    log_warning(folder.root.string() + ": this file system has no locks; take care that only one job trains here");
  }
}

RunLock::~RunLock() { ::unlink(file_.c_str()); }

}  // namespace voxgrad::segment
