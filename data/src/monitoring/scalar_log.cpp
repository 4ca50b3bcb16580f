#include <cmath>
#include <set>
#include <voxgrad/scalar_log.hpp>

#include "atomic_file.hpp"
#include "checks.hpp"
#include "text/text.hpp"

namespace voxgrad {

void ScalarLog::add_scalar(const std::string& name, double value, std::int64_t step) { values_[name][step] = value; }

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
  *this = std::move(loaded);
}

}  // namespace voxgrad
