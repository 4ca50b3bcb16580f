#include "train/preparation.hpp"

#include <algorithm>
#include <memory>
#include <mutex>
#include <set>
#include <voxgrad/parallel.hpp>
#include <voxgrad/safetensors.hpp>

#include "atomic_file.hpp"
#include "fail.hpp"
#include "limits.hpp"
#include "log.hpp"
#include "plan/planner.hpp"
#include "text/text.hpp"
#include "train/fine_tuning.hpp"
#include "train/step/case_cache.hpp"

namespace voxgrad::segment {
namespace {

constexpr double default_minutes = 10;
constexpr double default_validation = 0.2;

std::string list_names(const std::vector<CaseFiles>& cases, const std::vector<std::size_t>& indices) {
  std::vector<std::string> names(indices.size());
  std::transform(indices.begin(), indices.end(), names.begin(), [&](std::size_t i) { return cases[i].name; });
  return short_list(names);
}

/// Fold k holds out the cases k, k + folds, k + 2 folds, ..., as `split_evenly` does for a share of 1 / folds.
Split deal_folds(std::int64_t cases, std::int64_t folds, std::int64_t fold) {
  if (cases < folds) fail("{} folds need at least as many cases, but there are {}", folds, cases);
  Split split;
  for (std::int64_t i = 0; i < cases; ++i) (i % folds == fold ? split.validation : split.training).push_back(i);
  return split;
}

/// How run.json names the run that `options` fine-tunes.
std::optional<std::string> name_init(const SegmenterTrainingOptions& options) {
  if (options.init.empty()) return std::nullopt;
  const Path full = std::filesystem::weakly_canonical(std::filesystem::absolute(options.init));
  return as_utf8((full.has_filename() ? full : full.parent_path()).string());
}

/// Scans that were resampled or cropped since get other fingerprints, and then only their names can give them away.
void warn_of_namesakes(const RunSetup& setup, const SegmenterTrainingOptions& options) {
  const RunFolder source(options.init);
  if (!source.is_run()) {
    return log_warning(options.init.string() +
                       ": has no run.json, so the cases that it learned from are unknown; "
                       "if any is held out here, its score will be too high");
  }
  const Json json = Json::read(source.settings);
  std::set<std::string> names;
  for (const Json& name : json.has("train") ? json.at("train").items() : std::vector<Json>()) names.insert(name.text());
  std::vector<std::size_t> seen = setup.split.validation;
  if (options.folds) seen.insert(seen.end(), setup.split.training.begin(), setup.split.training.end());
  std::erase_if(
      seen, [&](std::size_t i) { return !names.contains(setup.dataset.cases[i].name) || setup.was_learned_before(i); });
  if (seen.empty()) return;
  log_warning(
      fmt::format("{}: was trained on other scans under the names of {} held-out cases; if they are of the same "
                  "patients, their scores will be too high: {}",
                  options.init.string(), seen.size(), list_names(setup.dataset.cases, seen)));
}

/// Gives the segments of Slicer's masks their labels. Where dataset.json is silent, those that are `planned` count.
void label_dataset(DatasetFolder& dataset, const Labelling& planned, const VolumeIO& io) {
  Labelling& own = dataset.json.labels;
  dataset.segments = label_segments(dataset.cases, io, own.names.empty() ? planned : own);
  if (!own.ignored) own.ignored = dataset.segments.ignored();
}

Labelling labelling_of(const RunFolder& run) {
  const Plan plan = read_plan(run.plan);
  Labelling labelling = plan.labelling();
  labelling.fill_from(run.read_notes(plan).labels);
  return labelling;
}

/// What an earlier run was told about the labels holds until this dataset, or this command, says otherwise.
void inherit_labels(DatasetFolder& dataset, const RunFolder& earlier, const SegmenterTrainingOptions& options) {
  Labelling inherited = labelling_of(earlier);
  if (options.ignore_label) inherited.ignored.reset();
  if (inherited.background == 0 || inherited.background == options.ignore_label) inherited.background.reset();

  Labelling& own = dataset.json.labels;
  Labelling merged = own;
  merged.names.insert(dataset.segments.names().begin(), dataset.segments.names().end());
  merged.fill_from(inherited);
  if (merged.ignored && merged.ignored != own.ignored && !options.resume) {
    log_info(fmt::format("label {} is ignored, as in {}", *merged.ignored, earlier.root.string()));
  }
  own = {own.names, merged.background, merged.ignored, merged.regions};
}

RunSettings new_settings(const DatasetFolder& dataset, const SegmenterTrainingOptions& options) {
  const std::optional<std::int32_t> named = dataset.json.labels.ignored;
  if (options.ignore_label && named && options.ignore_label != named) {
    fail("{}: \"ignore\" is label {}, but label {} was asked to be ignored; there can be only one",
         (dataset.folder / "dataset.json").string(), *named, *options.ignore_label);
  }
  RunSettings settings = {
      .seed = options.seed.value_or(0),
      .steps = options.steps,
      .minutes = options.steps ? std::nullopt : std::optional(options.minutes.value_or(default_minutes)),
      .ignore_label = options.ignore_label ? options.ignore_label : named,
      .init = name_init(options)};
  if (const RunFolder source(options.init); settings.init && source.is_run()) {
    RunSettings earlier = source.read_settings();
    settings.learned_before = earlier.learned_before;
    settings.learned_before.merge(earlier.learned);
  }
  return settings;
}

/// A run keeps the cases that it started with. Any others are taken out of the dataset, with a warning.
void restore_split(RunSetup& setup, const RunFolder& folder, const SegmenterTrainingOptions& options) {
  std::vector<CaseFiles>& cases = setup.dataset.cases;
  const std::vector<CaseFiles> listed = cases;
  // The run may use cases that dataset.json has stopped listing since.
  cases.insert(cases.end(), setup.dataset.unlisted.begin(), setup.dataset.unlisted.end());
  std::vector<std::size_t> unused = left_out(read_split(folder.settings, cases, 0), cases.size());
  const std::vector<std::size_t> added(unused.begin(), std::ranges::lower_bound(unused, listed.size()));
  if (!added.empty()) {
    log_warning(
        fmt::format("{} cases were not a part of this run when it started, and are left out: {}. To train on "
                    "added cases, start a new run in another folder",
                    added.size(), list_names(cases, added)));
  }
  for (; !unused.empty(); unused.pop_back()) cases.erase(cases.begin() + unused.back());
  std::ranges::stable_sort(cases, {}, [](const CaseFiles& item) { return item.images[0]; });
  setup.split = read_split(folder.settings, cases, 0);

  if (!options.validation && !options.fold && options.split.empty()) return;
  const Split asked = choose_split(cases, options, options.fold.value_or(0));
  if (asked.training != setup.split.training || asked.validation != setup.split.validation) {
    refuse_change(folder, "split");
  }
}

/// Makes a function that the threads of a loop over `count` cases call before each case.
std::function<void()> count_cases(const std::string& task, std::size_t count, const TaskProgress& on_progress,
                                  const std::function<void()>& may_stop) {
  return [=, mutex = std::make_shared<std::mutex>(), begun = std::make_shared<double>(0)] {
    may_stop();
    const std::scoped_lock lock(*mutex);
    if (on_progress) on_progress(task, ++*begun / static_cast<double>(count));
  };
}

}  // namespace

Labelling RunSetup::labelling() const {
  Labelling own = plan.labelling();
  own.ignored = settings.ignore_label;
  for (const LabelNames* names : {&dataset.json.labels.names, &dataset.segments.names()}) {
    if (own.ignored && names->contains(*own.ignored)) own.ignored_name = names->at(*own.ignored);
  }
  own.regions = dataset.json.labels.regions;
  std::erase_if(own.regions, [&](const auto& region) {
    return std::ranges::none_of(region.second, [&](std::int32_t label) { return own.names.contains(label); });
  });
  return own;
}

bool RunSetup::was_learned_before(std::size_t place) const {
  return settings.learned_before.contains(survey.cases[place].fingerprint) ||
         settings.learned_before.contains(dataset.cases[place].name);
}

std::vector<std::size_t> RunSetup::cases_to_score() const {
  std::vector<std::size_t> places = split.validation;
  std::erase_if(places, [&](std::size_t place) { return was_learned_before(place); });
  return places;
}

void check_options(const SegmenterTrainingOptions& options) {
  // Each condition is written so that NaN fails it.
  const auto require = [](bool holds, std::string_view what, const auto& got) {
    if (!holds) fail("expected {}, but got {}", what, got);
  };
  if (options.minutes && options.steps) fail("expected a number of minutes or a number of steps, but got both");
  if (options.validation && !options.split.empty()) fail("expected a validation share or a split file, but got both");
  const double minutes = options.minutes.value_or(default_minutes);
  require(minutes > 0 && minutes <= max_minutes, fmt::format("minutes above 0 and up to {}", max_minutes), minutes);
  const std::int64_t steps = options.steps.value_or(1);
  require(steps >= 1 && steps <= max_steps, fmt::format("steps from 1 to {}", max_steps), steps);
  const std::uint64_t seed = options.seed.value_or(0);
  require(seed <= max_seed, fmt::format("a seed from 0 to {}", max_seed), seed);
  const double validation = options.validation.value_or(0);
  require(validation >= 0 && validation < 1, "a validation share from 0 to below 1", validation);
  require(options.fold.value_or(0) >= 0, "a fold of 0 or more", options.fold.value_or(0));
  if (!options.folds) return;
  require(*options.folds >= 2 && *options.folds <= max_folds, fmt::format("2 to {} folds", max_folds), *options.folds);
  if (options.validation || options.fold)
    fail("a cross-validation holds out every fold in turn, so it takes no validation share and no fold");
}

// Cases that a split file does not name join its test cases, so that a resumed run can tell them from new ones.
Split choose_split(const std::vector<CaseFiles>& cases, const SegmenterTrainingOptions& options, std::int64_t fold) {
  if (options.split.empty() && options.folds) return deal_folds(cases.size(), *options.folds, fold);
  if (options.split.empty()) return split_evenly(cases.size(), options.validation.value_or(default_validation), fold);
  Split split = read_split(options.split, cases, fold);
  if (const std::vector<std::size_t> rest = left_out(split, cases.size()); !rest.empty()) {
    log_warning(fmt::format("{}: does not name {} cases, which are left out: {}", options.split.string(), rest.size(),
                            list_names(cases, rest)));
    split.test.insert(split.test.end(), rest.begin(), rest.end());
    std::ranges::sort(split.test);
  }
  return split;
}

void refuse_change(const RunFolder& folder, std::string_view what) {
  fail("{}: was started with another {}; leave that out to resume it, or choose another folder", folder.root.string(),
       what);
}

void fail_to_load(const Path& dataset, const RunSettings& settings) {
  fail("{}: could not be loaded in {:.3g} minutes; allow more", dataset.string(), settings.minutes.value_or(0));
}

RunSetup open_run(const Path& dataset, const RunFolder& folder, const SegmenterTrainingOptions& options) {
  check_options(options);
  const bool resuming = options.resume && folder.is_run();
  resuming ? folder.check_can_resume() : folder.check_is_free();
  RunSetup setup = {.dataset = find_cases(dataset)};
  for (const std::string& warning : setup.dataset.warnings) log_warning(printable(warning));
  // If files are missing, the survey's list of problems explains that better than an error about the split would.
  const bool can_split = setup.dataset.problems.empty();

  if (!resuming) {
    label_dataset(setup.dataset, options.plan.empty() ? Labelling() : read_plan(options.plan).labelling(), options.io);
    if (!options.init.empty()) {
      RunFolder(options.init).check_has_model();
      inherit_labels(setup.dataset, RunFolder(options.init), options);
    }
    setup.settings = new_settings(setup.dataset, options);
    if (can_split) setup.split = choose_split(setup.dataset.cases, options, options.fold.value_or(0));
    return setup;
  }

  RunSettings& settings = setup.settings = folder.read_settings();
  if (options.seed && options.seed != settings.seed) refuse_change(folder, "seed");
  if (options.ignore_label && options.ignore_label != settings.ignore_label) refuse_change(folder, "ignored label");
  if (!options.init.empty() && name_init(options) != settings.init) refuse_change(folder, "run to start from");
  if (options.steps || options.minutes) {
    setup.has_new_budget = options.steps != settings.steps || options.minutes != settings.minutes;
    settings.steps = options.steps;
    settings.minutes = options.minutes;
  }
  if (can_split) restore_split(setup, folder, options);
  label_dataset(setup.dataset, labelling_of(folder), options.io);
  inherit_labels(setup.dataset, folder, options);
  return setup;
}

void reuse_survey(RunSetup& setup, const RunSetup& earlier) {
  const bool is_same =
      setup.settings.ignore_label == earlier.settings.ignore_label &&
      std::ranges::equal(setup.dataset.cases, earlier.dataset.cases, {}, &CaseFiles::images, &CaseFiles::images);
  if (is_same && setup.dataset.problems.empty()) setup.survey = earlier.survey;
}

void plan_run(RunSetup& setup, const RunFolder& folder, const SegmenterTrainingOptions& options,
              const std::function<void()>& may_stop) {
  const Path source = options.plan.empty() && folder.is_run() ? folder.plan : options.plan;
  if (!source.empty()) setup.plan = read_plan(source);
  std::optional<Model> init;
  if (!options.init.empty() && !folder.is_run()) init.emplace(load_model(options.init));

  const std::vector<CaseFiles>& cases = setup.dataset.cases;
  const bool is_first_look = setup.survey.cases.empty();
  if (is_first_look) {
    log_info(fmt::format("checking {} cases", cases.size()));
    setup.survey = survey_dataset(setup.dataset, options.io, setup.settings.ignore_label,
                                  count_cases("checking", cases.size(), options.on_task_progress, may_stop));
  }
  const auto plan_for = [&](double effort) {
    Plan plan = source.empty() ? make_plan(setup.dataset, setup.survey, effort) : setup.plan;
    if (source.empty() && init) plan = plan_fine_tuning(plan, setup.survey, *init);
    plan.augmentation.mirror |= options.mirror;
    return plan;
  };
  setup.plan = plan_for(effort_of(setup.settings, options.folds.value_or(1)));
  check_plan_fits(setup.plan, source.string(), setup.survey);
  if (init) {
    setup.initial_weights = transfer_weights(*init, setup.plan, options.init.string());
    warn_of_namesakes(setup, options);
  }
  // A training case can have a wrong spacing or offset too. It then stands out from the middle half of the cases.
  const TrainingScans typical = describe_scans(setup.survey.cases, cases.size() / 4);
  for (std::size_t i = 0; is_first_look && i < cases.size(); ++i) {
    warn_if_unlike(setup.survey.cases[i], cases[i].images[0].string(), typical, setup.plan);
  }

  // A plan that lies in the folder may be one that the user has edited, so it is replaced only if the planner made it.
  if (!std::filesystem::exists(folder.plan)) return;
  const std::string found = to_json(read_plan(folder.plan));
  if (found == to_json(setup.plan)) return;
  if (std::ranges::any_of(efforts, [&](double effort) { return found == to_json(plan_for(effort)); })) return;
  if (folder.is_run()) refuse_change(folder, "plan");
  if (std::error_code missing; std::filesystem::equivalent(source, folder.plan, missing)) return;
  fail("{}: differs from the plan for this command; ask for it as the plan, or delete it", folder.plan.string());
}

void fill_cache(const RunSetup& setup, const RunFolder& folder, const SegmenterTrainingOptions& options,
                const std::function<void()>& may_stop) {
  const std::vector<std::size_t>& training = setup.split.training;
  log_info(
      fmt::format("preparing {} cases to train on; {} are held out", training.size(), setup.split.validation.size()));
  const CaseReader reader = {setup.plan, setup.settings.ignore_label, options.io, setup.dataset.segments};
  const auto before_case = count_cases("preparing", training.size(), options.on_task_progress, may_stop);
  parallel_for(std::ssize(training), setup.survey.workers, [&](std::int64_t i, int /*worker*/) {
    before_case();
    reader.write_cached_case(setup.dataset.cases[training[i]], folder.cached_case(i));
  });
}

void write_run(const RunSetup& setup, const RunFolder& folder) {
  if (!setup.initial_weights.empty()) save_safetensors(folder.initial_weights, setup.initial_weights);
  write_atomically("saving", folder.plan, to_json(setup.plan));
  TrainingScans scans = describe_scans(setup.survey.cases);
  scans.volumes = describe_volumes(setup.survey, setup.split.training, setup.plan);
  RunSettings settings = setup.settings;
  settings.learned.clear();
  for (const std::size_t i : setup.split.training) settings.learned.insert(setup.survey.cases[i].fingerprint);
  folder.write_settings(settings, {scans, setup.labelling()}, setup.dataset, setup.split);
}

}  // namespace voxgrad::segment
