// The files of a run. docs/voxseg.md describes them; every later release reads them.
#pragma once
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "dataset/dataset.hpp"
#include "dataset/split.hpp"

namespace voxgrad::segment {

/// What run.json says, apart from the split: the choices that are the user's and not the plan's.
struct RunSettings {
  std::uint64_t seed = 0;
  std::optional<std::int64_t> steps = {};  ///< one of these two
  std::optional<double> minutes = {};
  std::optional<std::int32_t> ignore_label = {};
};

struct RunFolder {
  explicit RunFolder(const Path& folder) : root(folder) {}

  /// A run exists from the moment that its run.json does.
  bool is_run() const { return std::filesystem::exists(settings); }
  /// Throws unless it is one, in a format that this release reads.
  void check_is_run() const;
  /// Throws if a new run here would replace anything, other than a plan.
  void check_is_free() const;

  RunSettings read_settings() const;
  void write_settings(const RunSettings& chosen, const Dataset& dataset, const Split& split) const;

  Path cached_case(std::size_t place) const { return cache / (std::to_string(place) + ".case"); }

  Path root;
  Path settings = root / "run.json";
  Path plan = root / "plan.json";
  Path weights = root / "weights.safetensors";
  Path checkpoint = root / "checkpoint.safetensors";
  Path log = root / "log.csv";
  Path validation = root / "validation.csv";
  Path report = root / "report.html";
  Path cache = root / "voxseg-cache";
};

/// Makes a folder, and those above it.
void make_folder(const Path& folder);

/// Replaces a file in one step.
void save_text(const Path& file, const std::string& text);

/// Keeps a second training out of a folder while it lives, and removes the cache when it ends, for whatever reason.
/// If the process is killed, the system lifts the lock.
class FolderLock {
 public:
  explicit FolderLock(const RunFolder& folder);
  ~FolderLock();
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;

 private:
  Path cache_;
  int descriptor_;
};

}  // namespace voxgrad::segment
