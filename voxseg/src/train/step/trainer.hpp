#pragma once
#include <cstdint>
#include <mutex>
#include <optional>
#include <vector>
#include <voxgrad/optimizer.hpp>
#include <voxgrad/segmenter_training.hpp>

#include "plan/run_folder.hpp"
#include "predict/model.hpp"
#include "train/step/muon.hpp"
#include "train/step/patches.hpp"
#include "train/step/supervision.hpp"

namespace voxgrad::segment {

/// One line of log.csv: means over the steps since the line before.
struct LogRow {
  std::int64_t step = 0;
  double seconds = 0;  ///< of training so far
  double learning_rate = 0;
  double loss = 0;
  double dice = 0;
};

/// A model in training, with its optimizer, its place in the schedule and its log. A checkpoint holds all of them.
class Trainer {
 public:
  /// Goes on from the folder's checkpoint, if it has one, or else starts from its initial weights, if it is fine-tuned.
  Trainer(RunFolder folder, const Plan& plan, std::vector<Path> cached_cases, const RunSettings& settings,
          TrainingRanks ranks);

  /// One update, at the learning rate for `fraction()`.
  void step();
  /// Writes the checkpoint, the weights and the log. Another thread may call it during a step, and then saves the state
  /// from before that step.
  void save() const;

  std::int64_t steps() const { return steps_; }
  /// How much of the schedule has passed, from 0 to 1.
  double fraction() const { return fraction_; }
  void set_fraction(double fraction);

  /// The last row may cover fewer steps than the others.
  const std::vector<LogRow>& log() const { return log_; }
  Model& model() { return model_; }

 private:
  /// All of them, or else those that Muon trains, or the others.
  std::vector<Tensor> parameters(std::optional<bool> for_muon = {}) const;
  void start_from_class_shares();
  void load();
  void note(const LogRow& row);

  RunFolder folder_;
  TrainingRanks ranks_;
  Model model_;
  Supervision supervision_;
  AdamW optimizer_;
  std::optional<Muon> muon_;  // for the parameters that `optimizer_` does not have
  PatchSampler sampler_;
  std::int64_t steps_ = 0;
  double fraction_ = 0;
  std::vector<LogRow> log_;
  mutable std::mutex mutex_;  // held while what a checkpoint stores is changed or saved
};

}  // namespace voxgrad::segment
