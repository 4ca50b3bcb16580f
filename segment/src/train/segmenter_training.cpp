// The course of a run: prepare, step until the schedule ends, score, report. With several ranks, rank 0 does all of
// that, and the others only step, for as long as it says.
#include <algorithm>
#include <cmath>
#include <voxgrad/segmenter_training.hpp>

#include "fail.hpp"
#include "log.hpp"
#include "plan/stopwatch.hpp"
#include "train/preparation.hpp"
#include "train/report.hpp"
#include "train/schedule.hpp"

namespace voxgrad {
namespace {

using namespace segment;

/// Checkpoints come this often, unless that would spend more than a fiftieth of the time on them.
constexpr double checkpoint_seconds = 5;
/// A window's forward pass, as a share of one patch's training step, with some to spare.
constexpr double window_cost = 0.5;

/// Thrown through loading or scoring, to end it.
struct Stopped {};
struct OutOfTime {};

/// What all ranks have to agree on before a step.
struct Decision {
  double fraction = 0;
  bool done = false;
  bool stop = false;
};

class Training {
 public:
  Training(const Path& run, const SegmenterTrainingOptions& options) : folder_(run), options_(options) {}

  SegmenterTrainingResult lead(const Path& dataset) {
    job_ = open_job(dataset, folder_, options_);
    std::optional<FolderLock> lock;
    try {
      if (folder_.is_run()) lock.emplace(folder_);
      plan_job(job_, folder_, options_, [this] { check_clock(); });
      if (!lock) {
        make_folder(folder_.root);
        lock.emplace(folder_);
        folder_.check_is_free();  // again, since checking the dataset took time
      }
      write_job(job_, folder_, [this] { check_clock(); });
    } catch (const Stopped&) {
      agree({.stop = true});
      return {.mean_dice = NAN};
    } catch (const OutOfTime&) {
      fail("{}: could not be loaded in {} minutes; allow more", dataset.string(), job_.settings.minutes.value_or(0));
    }
    if (agree({}).stop) return {.mean_dice = NAN};

    Trainer trainer = open_trainer();
    const bool finished = train(trainer);
    trainer.save();
    return finished ? score(trainer) : SegmenterTrainingResult{.steps = trainer.steps(), .mean_dice = NAN};
  }

  SegmenterTrainingResult follow() {
    if (agree({}).stop) return {.mean_dice = NAN};
    Trainer trainer = open_trainer();
    while (true) {
      const Decision decision = agree({});
      if (decision.done || decision.stop)
        return {.finished = decision.done, .steps = trainer.steps(), .mean_dice = NAN};
      trainer.set_fraction(decision.fraction);
      trainer.step();
    }
  }

 private:
  bool is_asked_to_stop() const { return options_.should_stop && options_.should_stop(); }

  void check_clock() const {
    if (is_asked_to_stop()) throw Stopped();
    if (clock_.seconds() > deadline(job_.settings)) throw OutOfTime();
  }

  /// Rank 0's fraction and verdict, which the others leave at zero, and whether any rank has been asked to stop.
  Decision agree(Decision own) const {
    own.stop |= is_asked_to_stop();
    if (options_.ranks.size == 1) return own;
    const Tensor votes = tensor({own.fraction, own.done ? 1.0 : 0.0, own.stop ? 1.0 : 0.0}, DType::Float64);
    options_.ranks.all_reduce(votes);
    return {votes.at({0}), votes.at({1}) > 0, votes.at({2}) > 0};
  }

  /// From the folder alone, so that every rank, and every resumed run, starts from the same things.
  Trainer open_trainer() const {
    std::vector<Path> cases;
    while (std::filesystem::exists(folder_.cached_case(cases.size())))
      cases.push_back(folder_.cached_case(cases.size()));
    return {folder_, read_plan(folder_.plan), cases, folder_.read_settings().seed, options_.ranks};
  }

  ScoringCost scoring_cost(const Model& model) const {
    ScoringCost cost;
    for (const std::size_t place : job_.split.validation) {
      const CaseSummary& summary = job_.survey.cases[place];
      Int3 size;
      Spacing spacing = {};
      for (int axis = 0; axis < 3; ++axis) {
        const int measured = axis_towards(standard_axes, model.plan.axes[axis]);
        size[axis] = summary.size[measured];
        spacing[axis] = summary.spacing[measured];
      }
      const SlidingWindow windows = model.windows(size, spacing, job_.dataset.cases[place].images[0].string());
      cost.steps += window_cost * windows.count() / model.plan.batch_size;
      cost.seconds += 2 * summary.seconds;
    }
    return cost;
  }

  /// Returns whether it came to the end of the schedule.
  bool train(Trainer& trainer) const {
    const RunSettings& settings = job_.settings;
    double fraction = settings.steps ? static_cast<double>(trainer.steps()) / *settings.steps : trainer.fraction();
    if (trainer.steps() > 0) log_info(fmt::format("resuming after step {}", trainer.steps()));
    // A run that is resumed as it was started gets the time that it had left, and not all of it again.
    const double allowance = 60 * settings.minutes.value_or(0) * (job_.has_new_budget ? 1 : 1 - fraction);
    Schedule schedule(settings, scoring_cost(trainer.model()), clock_.seconds(), fraction, allowance);
    double next_checkpoint = clock_.seconds() + checkpoint_seconds;
    while (true) {
      const Decision decision = agree({.fraction = std::min(fraction, 1.0), .done = fraction >= 1});
      trainer.set_fraction(decision.done ? 1 : decision.fraction);
      if (decision.done || decision.stop) return decision.done;
      if (const double now = clock_.seconds(); now > next_checkpoint) {
        trainer.save();
        next_checkpoint = now + std::max(checkpoint_seconds, 50 * (clock_.seconds() - now));
      }
      trainer.step();
      fraction = schedule.advance(trainer.steps(), clock_.seconds());
      if (!options_.on_progress) continue;
      const LogRow& recent = trainer.log().back();
      options_.on_progress({trainer.steps(), fraction, recent.loss, recent.dice, schedule.seconds_left()});
    }
  }

  SegmenterTrainingResult score(Trainer& trainer) const {
    const Plan& plan = trainer.model().plan;
    const std::vector<std::size_t>& held_out = job_.split.validation;
    if (!held_out.empty()) log_info(fmt::format("scoring {} held-out cases", held_out.size()));
    Validation validation;
    try {
      for (const std::size_t place : held_out) {
        // Neither reading a case nor comparing it can be cut short, so the clock is read that far ahead.
        validation.add(trainer.model(), job_.dataset.cases[place], job_.settings.ignore_label, [&] {
          check_clock();
          if (clock_.seconds() + job_.survey.cases[place].seconds > deadline(job_.settings)) throw OutOfTime();
        });
      }
    } catch (const Stopped&) {
      return {.steps = trainer.steps(), .mean_dice = NAN};
    } catch (const OutOfTime&) {
      log_warning(fmt::format("the time ran out after {} of {} held-out cases; resume the run to score them all",
                              validation.cases.size(), held_out.size()));
    }
    const Path title =
        (std::filesystem::absolute(job_.dataset.folder) / "").lexically_normal().parent_path().filename();
    save_text(folder_.validation, validation.to_csv(plan));
    save_text(folder_.report, make_report(title.string(), plan, job_.split, trainer.log(), validation));
    return {.finished = true,
            .steps = trainer.steps(),
            .scored_cases = std::ssize(validation.cases),
            .classes = validation.class_means(plan),
            .mean_dice = validation.mean_dice(plan)};
  }

  Stopwatch clock_;
  RunFolder folder_;
  const SegmenterTrainingOptions& options_;
  Job job_;
};

}  // namespace

SegmenterTrainingResult train_segmenter(const std::filesystem::path& dataset, const std::filesystem::path& run,
                                        const SegmenterTrainingOptions& options) {
  const TrainingRanks& ranks = options.ranks;
  if (ranks.rank < 0 || ranks.rank >= ranks.size ||
      (ranks.size > 1 && !(ranks.average_gradients && ranks.all_reduce))) {
    fail(
        "train_segmenter: expected a rank in [0, size), and both functions if there are several, but got rank {} of {}",
        ranks.rank, ranks.size);
  }
  Training training(run, options);
  return ranks.rank == 0 ? training.lead(dataset) : training.follow();
}

std::string plan_segmenter(const std::filesystem::path& dataset, const std::filesystem::path& run,
                           const SegmenterTrainingOptions& options) {
  const RunFolder folder(run);
  Job job = open_job(dataset, folder, options);
  plan_job(job, folder, options, [] {});
  std::string json = to_json(job.plan);
  make_folder(run);
  save_text(folder.plan, json);
  return json;
}

}  // namespace voxgrad
