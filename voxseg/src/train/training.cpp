#include "train/training.hpp"

#include <algorithm>
#include <cmath>
#include <future>

#include "atomic_file.hpp"
#include "fail.hpp"
#include "log.hpp"
#include "plan/stopwatch.hpp"
#include "train/report.hpp"
#include "train/step/schedule.hpp"

namespace voxgrad::segment {
namespace {

/// Checkpoints come this often, unless that would spend more than a fiftieth of the time on them.
constexpr double checkpoint_seconds = 5;
/// The time of one window's forward pass, as a share of a training step on one patch. It errs on the high side.
constexpr double window_cost = 0.5;

/// Like `Stopped`, it is thrown from a callback.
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

/// The folder of cached cases. It starts empty, and is removed at the end, or else by the next start.
class CacheFolder {
 public:
  explicit CacheFolder(Path folder) : folder_(std::move(folder)) {
    std::filesystem::remove_all(folder_, ignored_);
    make_folder(folder_);
  }
  ~CacheFolder() { std::filesystem::remove_all(folder_, ignored_); }

 private:
  Path folder_;
  std::error_code ignored_;
};

RunOutcome unscored(std::int64_t steps, bool finished = false) {
  return {.result = {.finished = finished, .steps = steps, .mean_dice = NAN}};
}

class Training {
 public:
  Training(RunFolder folder, const SegmenterTrainingOptions& options) : folder_(std::move(folder)), options_(options) {}

  RunOutcome lead(const Path& dataset, const RunSetup& earlier) {
    setup_ = open_run(dataset, folder_, options_);
    reuse_survey(setup_, earlier);
    std::optional<RunLock> lock;
    std::optional<CacheFolder> cache;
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
      fill_cache(setup_, folder_, options_, [this] { check_clock(); });
      write_run(setup_, folder_);
    } catch (const Stopped&) {
      agree({.stop = true});
      return unscored(0);
    } catch (const OutOfTime&) {
      fail_to_load(dataset, setup_.settings);
    }
    if (agree({}).stop) return unscored(0);

    Trainer trainer = open_trainer();
    const bool finished = train(trainer);
    trainer.save();
    return finished ? score(trainer) : unscored(trainer.steps());
  }

  RunOutcome follow() {
    if (agree({}).stop) return unscored(0);
    Trainer trainer = open_trainer();
    while (true) {
      const Decision decision = agree({});
      if (decision.done || decision.stop) return unscored(trainer.steps(), decision.done);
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
    return {folder_, read_plan(folder_.plan), cases, folder_.read_settings(), options_.ranks};
  }

  ScoringCost scoring_cost(const Model& model) const {
    ScoringCost cost;
    for (const std::size_t place : setup_.cases_to_score()) {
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

  RunOutcome score(Trainer& trainer) const {
    const Plan& plan = trainer.model().plan;
    const std::vector<std::size_t> held_out = setup_.cases_to_score();
    if (const std::size_t seen = setup_.split.validation.size() - held_out.size(); seen > 0) {
      log_warning(fmt::format(
          "{} held-out cases are not scored, since the run that this one started from has learned from them", seen));
    }
    if (!held_out.empty()) log_info(fmt::format("scoring {} held-out cases", held_out.size()));
    const CaseReader reader = {plan, setup_.settings.ignore_label, options_.io, setup_.dataset.segments};
    trainer.model().labelling = setup_.labelling();
    Validation validation;
    try {
      for (const std::size_t place : held_out) {
        // Neither reading a case nor comparing it can be cut short, so the clock is read that far ahead.
        validation.add(trainer.model(), setup_.dataset.cases[place], reader, folder_.held_out, [&] {
          check_clock();
          if (clock_.seconds() + setup_.survey.cases[place].seconds > deadline(setup_.settings)) throw OutOfTime();
        });
        const double done = static_cast<double>(validation.cases.size()) / std::ssize(held_out);
        if (options_.on_task_progress) options_.on_task_progress("scoring", done);
      }
    } catch (const Stopped&) {
      return unscored(trainer.steps());
    } catch (const OutOfTime&) {
      log_warning(fmt::format("the time ran out after {} of {} held-out cases; resume the run to score them all",
                              validation.cases.size(), held_out.size()));
    }
    RunOutcome outcome = {.result = {.finished = true,
                                     .steps = trainer.steps(),
                                     .scored_cases = std::ssize(validation.cases),
                                     .classes = validation.class_means(plan),
                                     .mean_dice = validation.mean_dice(plan),
                                     .regions = validation.region_means(setup_.labelling())},
                          .setup = setup_,
                          .log = trainer.log(),
                          .validation = validation};
    write_report(folder_, {&outcome, 1});
    return outcome;
  }

  Stopwatch clock_;
  RunFolder folder_;
  const SegmenterTrainingOptions& options_;
  RunSetup setup_;
};

}  // namespace

RunOutcome train_run(const Path& dataset, const RunFolder& folder, const SegmenterTrainingOptions& options,
                     const RunSetup& earlier) {
  Training training(folder, options);
  return options.ranks.rank == 0 ? training.lead(dataset, earlier) : training.follow();
}

}  // namespace voxgrad::segment
