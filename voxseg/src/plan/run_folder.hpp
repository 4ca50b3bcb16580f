// The files of a run. voxseg/docs/run_folder.md describes them; every later release reads them.
#pragma once
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "file_lock.hpp"
#include "folders/dataset_folder.hpp"
#include "folders/split.hpp"
#include "plan/training_scans.hpp"

namespace voxgrad::segment {

/// What run.json says, apart from the split: the choices that are the user's and not the plan's.
struct RunSettings {
  std::uint64_t seed = 0;
  std::optional<std::int64_t> steps = {};  ///< one of these two
  std::optional<double> minutes = {};
  std::optional<std::int32_t> ignore_label = {};
  std::optional<std::string> init = {};  ///< the run that it was fine-tuned from
  /// A model scores too well on cases that it has learned from, even after it has been fine-tuned on others. These are
  /// the fingerprints of the scans that this run trains on, and of those that the runs before it did. For a run of
  /// version 1 or 2, the cases' names stand in.
  std::set<std::string> learned = {};
  std::set<std::string> learned_before = {};
};

/// What model.json says. With the plan and the weights it is all that prediction needs, and it names no case.
struct ModelNotes {
  TrainingScans training_scans = {};
  Labelling labels = {};  ///< the ignored label and the regions. The plan has the rest
};

/// What folds.json says.
struct FoldSettings {
  std::int64_t folds = 0;
  std::optional<double> minutes = {};  ///< that were given for all of them together
};

struct RunFolder {
  explicit RunFolder(const Path& folder) : root(folder) {}

  /// A run exists from the moment that its run.json does.
  bool is_run() const { return std::filesystem::exists(settings); }
  /// A cross-validation is a folder of runs, one for each fold. It exists from the moment that its folds.json does.
  bool is_cross_validation() const { return std::filesystem::exists(folds); }
  Path fold(std::int64_t number) const { return root / ("fold_" + std::to_string(number)); }
  /// The folds of a cross-validation, or else the folder itself.
  std::vector<Path> runs() const;

  /// Throws unless the folder holds a run, in a format that this release reads.
  void check_is_run() const;
  /// The same, but the files that prediction needs are enough.
  void check_has_model() const;
  /// Throws if a new run here would replace anything, other than a plan.
  void check_is_free() const;
  /// Throws if resuming would start afresh, and so replace weights that have been trained.
  void check_can_resume() const;

  RunSettings read_settings() const;
  /// Before version 3, only run.json had the notes. Without either file, they are what the plan suggests.
  ModelNotes read_notes(const Plan& its_plan) const;
  /// Writes model.json, and then run.json.
  void write_settings(const RunSettings& chosen, const ModelNotes& own, const DatasetFolder& dataset,
                      const Split& split) const;
  FoldSettings read_folds() const;
  void write_folds(const FoldSettings& chosen) const;

  Path cached_case(std::size_t place) const { return cache / (std::to_string(place) + ".case"); }

  Path root;
  Path settings = root / "run.json";
  Path plan = root / "plan.json";
  Path notes = root / "model.json";
  Path weights = root / "weights.safetensors";
  Path initial_weights = root / "initial_weights.safetensors";
  Path checkpoint = root / "checkpoint.safetensors";
  Path log = root / "log.csv";
  Path validation = root / "validation.csv";
  Path report = root / "report.html";
  Path held_out = root / "held_out";
  Path folds = root / "folds.json";
  Path cache = root / "voxseg-cache";
  Path lock = root / "voxseg.lock";
};

/// Keeps a second training out of a run folder for as long as it lives.
class RunLock {
 public:
  /// Throws if another process holds the lock.
  explicit RunLock(const RunFolder& folder);
  ~RunLock();

 private:
  Path file_;
  FileLock held_;
};

}  // namespace voxgrad::segment
