#include "train.hpp"

#include <array>
#include <atomic>
#include <cmath>
#include <csignal>
#include <cstdio>
#ifdef VOXSEG_WITH_MPI
#include <voxgrad/mpi.hpp>
#endif

#include <voxgrad/progress_bar.hpp>
#include "console.hpp"

namespace vg = voxgrad;

namespace {

std::atomic<int> caught_signal = 0;

/// Ctrl-C, a terminal that closes, and the signals with which mpirun and batch systems announce the end of a job.
void catch_stop_signals() {
  for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGXCPU, SIGUSR1, SIGUSR2}) {
    const auto before = std::signal(number, [](int caught) { caught_signal = caught; });
    if (number == SIGHUP && before == SIG_IGN) std::signal(number, SIG_IGN);  // nohup has asked to go on
  }
}

vg::TrainingRanks find_ranks() {
#ifdef VOXSEG_WITH_MPI
  return {.rank = vg::mpi::get_rank(),
          .size = vg::mpi::get_world_size(),
          .average_gradients = vg::mpi::average_gradients,
          .all_reduce = [](const vg::Tensor& numbers) { vg::mpi::all_reduce(numbers); }};
#else
  return {};
#endif
}

vg::SegmenterTrainingResult train_in_view(const std::string& dataset, const std::string& run,
                                          vg::SegmenterTrainingOptions options) {
  catch_stop_signals();
  options.should_stop = [] { return caught_signal != 0; };
  std::optional<vg::ProgressBar> bar;
  options.on_progress = [&](const vg::TrainingProgress& progress) {
    if (!bar) bar.emplace(1);
    std::array<char, 80> note = {};
    std::snprintf(note.data(), note.size(), "step %ld  loss %.3f  Dice %.3f", static_cast<long>(progress.step),
                  progress.loss, progress.dice);
    bar->update(progress.fraction, note.data());
    if (progress.fraction >= 1) bar.reset();  // the next fold gets a bar of its own
  };
  return vg::train_segmenter(dataset, run, options);
}

}  // namespace

int train(const std::string& dataset, const std::string& run, vg::SegmenterTrainingOptions options, bool plan_only) {
  options.ranks = find_ranks();
  options.on_task_progress = show_task_progress();
  const bool speaks = options.ranks.rank == 0;
  if (plan_only) {
    if (speaks) std::fputs(vg::plan_segmenter(dataset, run, options).c_str(), stdout);
    return 0;
  }

  const vg::SegmenterTrainingResult result = train_in_view(dataset, run, options);
  if (!speaks) return 0;  // any other status would have the launcher kill rank 0 while it saves
  if (!result.finished) {
    std::fprintf(stderr, "stopped; add --resume to the same command to go on\n");
    return 128 + (caught_signal != 0 ? caught_signal.load() : SIGTERM);
  }
  std::printf("trained for %ld steps; the report is %s\n", static_cast<long>(result.steps),
              (std::filesystem::path(run) / "report.html").c_str());
  if (std::isnan(result.mean_dice)) return 0;
  for (std::size_t fold = 0; fold < result.fold_dice.size(); ++fold) {
    if (!std::isnan(result.fold_dice[fold])) std::printf("fold %zu: Dice %.4f\n", fold, result.fold_dice[fold]);
  }
  std::printf("on %ld held-out cases:\n", static_cast<long>(result.scored_cases));
  for (const vg::ClassDice& score : result.classes) {
    if (!std::isnan(score.dice)) std::printf("  Dice %.4f  %s\n", score.dice, score.name.c_str());
  }
  for (const vg::RegionDice& score : result.regions) {
    if (!std::isnan(score.dice)) std::printf("  Dice %.4f  %s (a region)\n", score.dice, score.name.c_str());
  }
  std::printf("mean Dice %.4f\n", result.mean_dice);
  return 0;
}
