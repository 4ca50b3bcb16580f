#include <voxgrad/segmenter_training.hpp>

#include "atomic_file.hpp"
#include "fail.hpp"
#include "train/training.hpp"

namespace voxgrad {

SegmenterTrainingResult train_segmenter(const std::filesystem::path& dataset, const std::filesystem::path& run,
                                        const SegmenterTrainingOptions& options) {
  const TrainingRanks& ranks = options.ranks;
  if (ranks.rank < 0 || ranks.rank >= ranks.size ||
      (ranks.size > 1 && !(ranks.average_gradients && ranks.all_reduce))) {
    fail(
        "train_segmenter: expected a rank in [0, size), and both functions if there are several, but got rank {} of {}",
        ranks.rank, ranks.size);
  }
  const segment::RunFolder folder(run);
  const bool has_folds = options.folds || (options.resume && folder.is_cross_validation());
  return has_folds ? cross_validate(dataset, folder, options) : train_run(dataset, folder, options).result;
}

std::string plan_segmenter(const std::filesystem::path& dataset, const std::filesystem::path& run,
                           const SegmenterTrainingOptions& options) {
  const segment::RunFolder folder(run);
  if (options.resume && folder.is_cross_validation())
    return plan_segmenter(dataset, folder.fold(0), {.resume = true, .io = options.io});
  segment::RunSetup setup = open_run(dataset, folder, options);
  plan_run(setup, folder, options, [] {});
  std::string json = to_json(setup.plan);
  make_folder(run);
  write_atomically("saving", folder.plan, json);
  return json;
}

}  // namespace voxgrad
