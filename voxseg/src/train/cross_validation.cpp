// A cross-validation is a folder of ordinary runs, one for each fold. All are set up before the first is trained, and
// each is then trained by resuming it. So they share one plan and one list of cases, whenever they are interrupted.
#include <cmath>

#include "atomic_file.hpp"
#include "fail.hpp"
#include "log.hpp"
#include "plan/stopwatch.hpp"
#include "train/report.hpp"
#include "train/step/schedule.hpp"
#include "train/training.hpp"

namespace voxgrad::segment {
namespace {

class CrossValidation {
 public:
  CrossValidation(const Path& dataset, const RunFolder& folder, SegmenterTrainingOptions options)
      : dataset_(dataset), folder_(folder), options_(std::move(options)) {}

  SegmenterTrainingResult lead() {
    const bool is_ready = options_.resume && folder_.is_cross_validation() ? reopen() : create();
    std::vector<RunOutcome> folds;
    SegmenterTrainingResult total = {.finished = is_ready, .mean_dice = NAN};
    while (agree_to_go_on(total.finished && std::ssize(folds) < *options_.folds)) {
      const std::int64_t number = std::ssize(folds);
      log_info(fmt::format("fold {} ({} of {})", number, number + 1, *options_.folds));
      folds.push_back(train_run(dataset_, RunFolder(folder_.fold(number)), options_for(number), latest_));
      latest_ = folds.back().setup;
      total.finished = folds.back().result.finished;
      total.steps += folds.back().result.steps;
    }
    if (!total.finished) return total;

    const Validation all = write_report(folder_, folds);
    total.scored_cases = std::ssize(all.cases);
    total.classes = all.class_means(latest_.plan);
    total.regions = all.region_means(latest_.labelling());
    total.mean_dice = all.mean_dice(latest_.plan);
    for (const RunOutcome& fold : folds) total.fold_dice.push_back(fold.result.mean_dice);
    return total;
  }

  SegmenterTrainingResult follow() const {
    SegmenterTrainingResult total = {.mean_dice = NAN};
    for (std::int64_t number = 0; agree_to_go_on(false); ++number) {
      const SegmenterTrainingResult fold = train_run(dataset_, RunFolder(folder_.fold(number)), options_).result;
      total.finished = fold.finished;
      total.steps += fold.steps;
    }
    return total;
  }

 private:
  /// Gives every rank the answer of rank 0, since the others say false.
  bool agree_to_go_on(bool own) const {
    if (options_.ranks.size == 1) return own;
    const Tensor votes = full({1}, own ? 1 : 0, DType::Float64);
    options_.ranks.all_reduce(votes);
    return votes.item() > 0;
  }

  /// Returns false if it was asked to stop.
  bool create() {
    if (options_.resume && folder_.is_run()) refuse_change(folder_, "number of folds");
    folder_.check_is_free();
    latest_ = open_run(dataset_, folder_, options_);
    // If files are missing, the survey will say so.
    std::vector<Split> splits(latest_.dataset.problems.empty() ? *options_.folds : 0);
    for (std::int64_t number = 0; number < std::ssize(splits); ++number) {
      splits[number] = choose_split(latest_.dataset.cases, options_, number);
      // Without weights, a fold is only what an interrupted start has left.
      const RunFolder fold(folder_.fold(number));
      if (std::filesystem::exists(fold.weights) || std::filesystem::exists(fold.checkpoint)) {
        fail("{}: holds a run that would be replaced; choose another folder", fold.root.string());
      }
    }
    minutes_ = latest_.settings.minutes;
    try {
      plan_run(latest_, folder_, options_, [this] {
        if (options_.should_stop && options_.should_stop()) throw Stopped();
        if (clock_.seconds() > deadline(latest_.settings)) fail_to_load(dataset_, latest_.settings);
      });
    } catch (const Stopped&) {
      return false;
    }

    make_folder(folder_.root);
    lock_.emplace(folder_);
    folder_.check_is_free();  // again, since checking the dataset took time
    if (minutes_) latest_.settings.minutes = *minutes_ / *options_.folds;
    for (std::int64_t number = 0; number < *options_.folds; ++number) {
      latest_.split = splits[number];
      make_folder(folder_.fold(number));
      write_run(latest_, RunFolder(folder_.fold(number)));
    }
    folder_.write_folds({.folds = *options_.folds, .minutes = minutes_});
    return true;
  }

  bool reopen() {
    lock_.emplace(folder_);
    const FoldSettings stored = folder_.read_folds();
    if (options_.folds && options_.folds != stored.folds) refuse_change(folder_, "number of folds");
    options_.folds = stored.folds;
    check_options(options_);
    const Plan plan = read_plan(RunFolder(folder_.fold(0)).plan);
    for (const Path& run : folder_.runs()) {
      const RunFolder fold(run);
      fold.check_is_run();
      if (read_plan(fold.plan).labels() != plan.labels()) fail("{}: has other classes than fold 0", fold.plan.string());
    }
    if (options_.minutes != stored.minutes) minutes_ = options_.minutes;
    if (minutes_ || options_.steps) store_new_length();
    return true;
  }

  /// Tells every fold at once, so that new minutes or steps still hold if this command is stopped too.
  void store_new_length() const {
    std::vector<RunSetup> folds;
    for (std::int64_t number = 0; number < *options_.folds; ++number) {
      folds.push_back(open_run(dataset_, RunFolder(folder_.fold(number)), options_for(number)));
      if (!folds.back().dataset.problems.empty()) return;  // the survey will report them
    }
    for (std::int64_t number = 0; number < *options_.folds; ++number) {
      const RunFolder fold(folder_.fold(number));
      RunSetup& setup = folds[number];
      if (minutes_) setup.settings.minutes = *minutes_ / *options_.folds;
      fold.write_settings(setup.settings, fold.read_notes(read_plan(fold.plan)), setup.dataset, setup.split);
    }
    folder_.write_folds({.folds = *options_.folds, .minutes = minutes_});
  }

  SegmenterTrainingOptions options_for(std::int64_t number) const {
    SegmenterTrainingOptions own = options_;
    own.resume = true;
    own.folds.reset();
    own.minutes.reset();
    if (!own.split.empty()) own.fold = number;
    // Each fold gets an equal share of the time that is left, so what one does not use goes to the rest.
    if (minutes_) own.minutes = std::max(*minutes_ - clock_.seconds() / 60, 1e-6) / (*options_.folds - number);
    if (!options_.on_progress) return own;
    own.on_progress = [this, number](TrainingProgress progress) {
      progress.fold = number;
      options_.on_progress(progress);
    };
    return own;
  }

  Stopwatch clock_;
  const Path& dataset_;
  const RunFolder& folder_;
  SegmenterTrainingOptions options_;
  std::optional<RunLock> lock_;
  std::optional<double> minutes_;  // to share out. Without them, each fold keeps the time or the steps that it has
  RunSetup latest_;                // its survey serves the next fold
};

}  // namespace

SegmenterTrainingResult cross_validate(const Path& dataset, const RunFolder& folder,
                                       const SegmenterTrainingOptions& options) {
  CrossValidation folds(dataset, folder, options);
  return options.ranks.rank == 0 ? folds.lead() : folds.follow();
}

}  // namespace voxgrad::segment
