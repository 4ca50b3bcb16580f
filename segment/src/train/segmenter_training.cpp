// The course of a run: prepare, step until the schedule ends, score, report. With several ranks, rank 0 does all of
// that, and the others only step, for as long as it says.
#include <algorithm>
#include <cmath>
#include <future>
#include <voxgrad/segmenter_training.hpp>

#include "atomic_file.hpp"
#include "fail.hpp"
#include "log.hpp"
#include "plan/stopwatch.hpp"
#include "temporary_folder.hpp"
#include "train/preparation.hpp"
#include "train/report.hpp"
#include "train/schedule.hpp"

namespace voxgrad {
namespace {

using namespace segment;

/// Checkpoints come this often, unless that would spend more than a fiftieth of the time on them.
constexpr double checkpoint_seconds = 5;
/// The time of one window's forward pass, as a share of a training step on one patch. It errs on the high side.
constexpr double window_cost = 0.5;

/// These are thrown from a callback, to cut loading or scoring short.
struct Stopped {};
struct OutOfTime {};

/// What all ranks have to agree on before a step.
struct Decision {
  double fraction = 0;
  bool done = false;
  bool stop = false;
};

/// While it lives, a thread waits for the request to stop, and then saves at once. mpirun kills its ranks one second
/// after it has asked them to stop, which may be before their step has ended.
class SaveOnStop {
 public:
  SaveOnStop(const Trainer& trainer, const std::function<bool()>& should_stop)
      : watcher_(std::async(std::launch::async, [&trainer, &should_stop, ended = ended_.get_future()] {
          while (ended.wait_for(std::chrono::milliseconds(20)) == std::future_status::timeout) {
            if (should_stop()) return trainer.save();  // if this fails, the save after the step reports why
          }
        })) {}
  ~SaveOnStop() { ended_.set_value(); }

 private:
  std::promise<void> ended_;
  std::future<void> watcher_;  // its destructor waits for the thread
};

class Training {
 public:
  Training(const Path& run, const SegmenterTrainingOptions& options) : folder_(run), options_(options) {}

  SegmenterTrainingResult lead(const Path& dataset) {
    setup_ = open_run(dataset, folder_, options_);
    std::optional<RunLock> lock;
    std::optional<TemporaryFolder> cache;
    try {
      if (folder_.is_run()) lock.emplace(folder_);
      plan_run(setup_, folder_, options_, [this] { check_clock(); });
      if (!lock) {
        make_folder(folder_.root);
        lock.emplace(folder_);
        folder_.check_is_free();  // again, since checking the dataset took time
      }
      remove_abandoned_files(folder_.root);
      cache.emplace(folder_.cache);
      write_run(setup_, folder_, options_, [this] { check_clock(); });
    } catch (const Stopped&) {
      agree({.stop = true});
      return {.mean_dice = NAN};
    } catch (const OutOfTime&) {
      fail("{}: could not be loaded in {} minutes; allow more", dataset.string(), setup_.settings.minutes.value_or(0));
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
    if (clock_.seconds() > deadline(setup_.settings)) throw OutOfTime();
  }

  /// Sums the ranks' decisions. Only rank 0 sets `fraction` and `done`, so all get its values, while any rank can stop
  /// the run.
  Decision agree(Decision own) const {
    own.stop |= is_asked_to_stop();
    if (options_.ranks.size == 1) return own;
    const Tensor votes = tensor({own.fraction, own.done ? 1.0 : 0.0, own.stop ? 1.0 : 0.0}, DType::Float64);
    options_.ranks.all_reduce(votes);
    return {votes.at({0}), votes.at({1}) > 0, votes.at({2}) > 0};
  }

  /// The trainer is made from the folder alone, so that every rank, and every resumed run, starts in the same state.
  Trainer open_trainer() const {
    std::vector<Path> cases;
    while (std::filesystem::exists(folder_.cached_case(cases.size())))
      cases.push_back(folder_.cached_case(cases.size()));
    return {folder_, read_plan(folder_.plan), cases, folder_.read_settings().seed, options_.ranks};
  }

  ScoringCost scoring_cost(const Model& model) const {
    ScoringCost cost;
    for (const std::size_t place : setup_.split.validation) {
      const CaseSummary& summary = setup_.survey.cases[place];
      Int3 size;
      Lengths spacing = {};
      for (int axis = 0; axis < 3; ++axis) {
        const int measured = axis_towards(standard_axes, model.plan.axes[axis]);
        size[axis] = summary.size[measured];
        spacing[axis] = summary.spacing[measured];
      }
      const SlidingWindow windows = model.windows(size, spacing, setup_.dataset.cases[place].images[0].string());
      cost.steps += window_cost * windows.count() / model.plan.batch_size;
      cost.seconds += 2 * summary.seconds;
    }
    return cost;
  }

  /// Returns whether it came to the end of the schedule.
  bool train(Trainer& trainer) const {
    const RunSettings& settings = setup_.settings;
    double fraction = settings.steps ? static_cast<double>(trainer.steps()) / *settings.steps : trainer.fraction();
    if (trainer.steps() > 0) log_info(fmt::format("resuming after step {}", trainer.steps()));
    // A run that is resumed as it was started gets the time that it had left, and not all of it again.
    const double allowance = 60 * settings.minutes.value_or(0) * (setup_.has_new_budget ? 1 : 1 - fraction);
    Schedule schedule(settings, scoring_cost(trainer.model()), clock_.seconds(), fraction, allowance);
    double next_checkpoint = clock_.seconds() + checkpoint_seconds;
    std::optional<SaveOnStop> watcher;
    if (options_.ranks.size > 1 && options_.should_stop) watcher.emplace(trainer, options_.should_stop);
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
    const std::vector<std::size_t>& held_out = setup_.split.validation;
    if (!held_out.empty()) log_info(fmt::format("scoring {} held-out cases", held_out.size()));
    const CaseReader reader = {plan, setup_.settings.ignore_label, options_.io};
    Validation validation;
    try {
      for (const std::size_t place : held_out) {
        // Neither reading a case nor comparing it can be cut short, so the clock is read that far ahead.
        validation.add(trainer.model(), setup_.dataset.cases[place], reader, [&] {
          check_clock();
          if (clock_.seconds() + setup_.survey.cases[place].seconds > deadline(setup_.settings)) throw OutOfTime();
        });
        const double done = static_cast<double>(validation.cases.size()) / std::ssize(held_out);
        if (options_.on_task_progress) options_.on_task_progress("scoring", done);
      }
    } catch (const Stopped&) {
      return {.steps = trainer.steps(), .mean_dice = NAN};
    } catch (const OutOfTime&) {
      log_warning(fmt::format("the time ran out after {} of {} held-out cases; resume the run to score them all",
                              validation.cases.size(), held_out.size()));
    }
    const Path title =
        (std::filesystem::absolute(setup_.dataset.folder) / "").lexically_normal().parent_path().filename();
    write_atomically("saving", folder_.validation, validation.to_csv(plan));
    write_atomically("saving", folder_.report,
                     make_report(title.string(), plan, setup_.split, trainer.log(), validation));
    return {.finished = true,
            .steps = trainer.steps(),
            .scored_cases = std::ssize(validation.cases),
            .classes = validation.class_means(plan),
            .mean_dice = validation.mean_dice(plan)};
  }

  Stopwatch clock_;
  RunFolder folder_;
  const SegmenterTrainingOptions& options_;
  RunSetup setup_;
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
  RunSetup setup = open_run(dataset, folder, options);
  plan_run(setup, folder, options, [] {});
  std::string json = to_json(setup.plan);
  make_folder(run);
  write_atomically("saving", folder.plan, json);
  return json;
}

}  // namespace voxgrad
