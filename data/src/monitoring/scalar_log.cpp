#include <algorithm>
#include <cmath>
#include <set>
#include <voxgrad/scalar_log.hpp>

#include "atomic_file.hpp"
#include "checks.hpp"
#include "monitoring/event_file.hpp"
#include "text/text.hpp"

namespace voxgrad {

ScalarLog::ScalarLog(const std::filesystem::path& log_dir) : log_dir_(log_dir) {
  std::error_code error;
  std::filesystem::create_directories(log_dir, error);
  if (error) fail("ScalarLog: cannot make the folder \"{}\": {}", log_dir.string(), error.message());
}

void ScalarLog::add_scalar(const std::string& name, double value, std::int64_t step) {
  if (!log_dir_.empty()) write_event(name, value, step);
  values_[name][step] = value;
}

// A run that was killed has written points after its last checkpoint. The resumed run must have those dropped.
void ScalarLog::write_event(const std::string& name, double value, std::int64_t step) {
  if (events_.file.empty()) {
    std::int64_t first = step;
    std::int64_t after_last = values_.empty() ? step : INT64_MIN;
    for (const auto& [other, values] : values_) {
      first = std::min(first, values.begin()->first);
      after_last = std::max(after_last, values.rbegin()->first + 1);
    }
    const bool has_earlier_points = data::has_event_files(log_dir_);
    events_ = {.file = data::new_event_file(log_dir_), .is_resumed = has_earlier_points && !values_.empty()};
    restart_curves(has_earlier_points ? std::min(step, after_last) : first);
  }
  // A curve that counts epochs lags behind one that counts steps, so its points to drop come earlier.
  const bool is_first_point = events_.names.insert(name).second;
  if (is_first_point && events_.is_resumed && step < events_.restarted_at) restart_curves(step);
  data::append_events(events_.file, data::scalar_event(name, value, step));
}

// From `step` on, TensorBoard then shows this log's values, and no others.
void ScalarLog::restart_curves(std::int64_t step) {
  std::string events = data::restart_event(step);
  for (const auto& [name, values] : values_) {
    for (auto point = values.lower_bound(step); point != values.end(); ++point)
      events += data::scalar_event(name, point->second, point->first);
  }
  data::append_events(events_.file, events);
  events_.restarted_at = step;
}

Series ScalarLog::series(const std::string& name) const {
  const auto found = values_.find(name);
  if (found == values_.end()) fail("ScalarLog: nothing has been logged under \"{}\"", name);
  Series line = {.name = name};
  for (const auto& [step, value] : found->second) {
    line.x.push_back(step);
    line.y.push_back(value);
  }
  return line;
}

Figure ScalarLog::plot(const ChartOptions& options) const {
  std::vector<Series> lines;
  lines.reserve(values_.size());
  for (const auto& [name, values] : values_) lines.push_back(series(name));
  ChartOptions labelled = options;
  if (labelled.x_label.empty()) labelled.x_label = "step";
  return plot_lines(lines, labelled);
}

std::string ScalarLog::to_csv() const {
  std::string csv = "step";
  std::set<std::int64_t> steps;
  for (const auto& [name, values] : values_) {
    csv += ',' + data::csv_text(name);
    for (const auto& [step, value] : values) steps.insert(step);
  }
  for (const std::int64_t step : steps) {
    csv += fmt::format("\n{}", step);
    for (const auto& [name, values] : values_) csv += values.contains(step) ? fmt::format(",{}", values.at(step)) : ",";
  }
  return csv + '\n';
}

void ScalarLog::save_csv(const std::filesystem::path& path) const { write_atomically("save_csv", path, to_csv()); }

// Each name has a Float64 tensor with a row (step, value) for each entry.
StateDict ScalarLog::state_dict() const {
  StateDict state;
  for (const auto& [name, values] : values_) {
    std::vector<double> rows;
    for (const auto& [step, value] : values) rows.insert(rows.end(), {static_cast<double>(step), value});
    state[name] = tensor(rows, {std::ssize(values), 2});
  }
  return state;
}

void ScalarLog::load_state_dict(const StateDict& state) {
  constexpr std::string_view op = "ScalarLog::load_state_dict";
  ScalarLog loaded;
  for (const auto& [name, rows] : state) {
    check_defined(op, name, rows);
    check_shape(op, name, rows, {rows.numel() / 2, 2});
    const std::vector<double> numbers = rows.to_vector<double>();
    for (std::size_t i = 0; i < numbers.size(); i += 2)
      loaded.add_scalar(name, numbers[i + 1], std::llround(numbers[i]));
  }
  values_ = std::move(loaded.values_);
  events_ = {};
}

}  // namespace voxgrad
