#include "train/preparation.hpp"

#include <voxgrad/parallel.hpp>

#include "fail.hpp"
#include "limits.hpp"
#include "log.hpp"
#include "plan/planner.hpp"
#include "train/case_cache.hpp"

namespace voxgrad::segment {
namespace {

constexpr double default_minutes = 10;
constexpr double default_validation = 0.2;

void check_options(const SegmenterTrainingOptions& options) {
  // Each is put so that NaN fails it.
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
}

Split choose_split(const Dataset& dataset, const SegmenterTrainingOptions& options) {
  if (!options.split.empty()) return read_split(options.split, dataset, options.fold.value_or(0));
  return split_evenly(dataset.cases.size(), options.validation.value_or(default_validation), options.fold.value_or(0));
}

[[noreturn]] void refuse_change(const RunFolder& folder, std::string_view what) {
  fail("{}: was started with another {}; leave that out to resume it, or choose another folder", folder.root.string(),
       what);
}

}  // namespace

Job open_job(const Path& dataset, const RunFolder& folder, const SegmenterTrainingOptions& options) {
  check_options(options);
  const bool resuming = options.resume && folder.is_run();
  if (!resuming) folder.check_is_free();
  Job job = {.dataset = find_cases(dataset)};
  // Cases that are missing from a split are explained better by the list of the dataset's problems.
  const bool can_split = job.dataset.problems.empty();

  if (!resuming) {
    job.settings = {.seed = options.seed.value_or(0),
                    .steps = options.steps,
                    .minutes = options.steps ? std::nullopt : std::optional(options.minutes.value_or(default_minutes)),
                    .ignore_label = options.ignore_label ? options.ignore_label : job.dataset.ignore_label};
    if (can_split) job.split = choose_split(job.dataset, options);
    return job;
  }

  job.settings = folder.read_settings();
  if (options.seed && options.seed != job.settings.seed) refuse_change(folder, "seed");
  if (options.ignore_label && options.ignore_label != job.settings.ignore_label) refuse_change(folder, "ignored label");
  if (options.steps || options.minutes) {
    job.has_new_budget = options.steps != job.settings.steps || options.minutes != job.settings.minutes;
    job.settings.steps = options.steps;
    job.settings.minutes = options.minutes;
  }
  if (can_split) job.split = read_split(folder.settings, job.dataset, 0);
  const bool names_a_split = options.validation || options.fold || !options.split.empty();
  if (can_split && names_a_split && choose_split(job.dataset, options) != job.split) refuse_change(folder, "split");
  return job;
}

void plan_job(Job& job, const RunFolder& folder, const SegmenterTrainingOptions& options,
              const std::function<void()>& may_stop) {
  const Path source = options.plan.empty() && folder.is_run() ? folder.plan : options.plan;
  if (!source.empty()) job.plan = read_plan(source);

  log_info(fmt::format("checking {} cases", job.dataset.cases.size()));
  job.survey = survey_dataset(job.dataset, job.settings.ignore_label, may_stop);
  if (source.empty()) job.plan = make_plan(job.dataset, job.survey);
  check_plan_fits(job.plan, source.string(), job.survey);
  job.plan.augmentation.mirror |= options.mirror;

  // A plan that lies in the folder may be one that the user has edited.
  if (!std::filesystem::exists(folder.plan) || to_json(read_plan(folder.plan)) == to_json(job.plan)) return;
  if (folder.is_run()) refuse_change(folder, "plan");
  if (std::error_code missing; std::filesystem::equivalent(source, folder.plan, missing)) return;
  fail("{}: differs from the plan for this command; ask for it as the plan, or delete it", folder.plan.string());
}

void write_job(const Job& job, const RunFolder& folder, const std::function<void()>& may_stop) {
  log_info(fmt::format("preparing {} cases to train on; {} are held out", job.split.training.size(),
                       job.split.validation.size()));
  std::error_code ignored;
  std::filesystem::remove_all(folder.cache, ignored);  // what a killed run left
  make_folder(folder.cache);
  parallel_for(std::ssize(job.split.training), job.survey.workers, [&](std::int64_t i, int /*worker*/) {
    may_stop();
    write_cached_case(folder.cached_case(i), job.dataset.cases[job.split.training[i]], job.plan,
                      job.settings.ignore_label);
  });
  save_text(folder.plan, to_json(job.plan));
  folder.write_settings(job.settings, job.dataset, job.split);
}

}  // namespace voxgrad::segment
