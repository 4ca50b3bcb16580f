#pragma once
#include <cstdint>
#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <voxgrad/figure.hpp>

namespace voxgrad {

/// Named numbers over the steps of a run, such as the loss and the validation Dice. It has a state dict, so a
/// checkpoint can carry it through a resume.
///
///   log.add_scalar("loss", loss.item(), step);
///   log.save_csv("log.csv");
///   log.plot().save("log.png");
class ScalarLog {
 public:
  ScalarLog() = default;
  /// Also writes each value to an event file in `log_dir` as it comes, for `tensorboard --logdir`. After
  /// `load_state_dict`, the curves there go on from the loaded values.
  explicit ScalarLog(const std::filesystem::path& log_dir);

  /// A second value for the same name and step replaces the first.
  void add_scalar(const std::string& name, double value, std::int64_t step);

  /// The values of one name, by step.
  Series series(const std::string& name) const;
  /// A line for each name.
  Figure plot(const ChartOptions& options = {}) const;

  /// A row for each step, and a column for each name in alphabetical order. A field is empty where there is no value.
  std::string to_csv() const;
  /// Writes that, atomically.
  void save_csv(const std::filesystem::path& path) const;

  StateDict state_dict() const;
  void load_state_dict(const StateDict& state);

 private:
  /// What has gone to TensorBoard since the log was made or loaded.
  struct Events {
    std::filesystem::path file = {};
    std::set<std::string> names = {};
    bool is_resumed = false;
    std::int64_t restarted_at = 0;  // an earlier run's points still show before this step
  };
  void write_event(const std::string& name, double value, std::int64_t step);
  void restart_curves(std::int64_t step);

  std::map<std::string, std::map<std::int64_t, double>> values_;
  std::filesystem::path log_dir_;
  Events events_;
};

}  // namespace voxgrad
