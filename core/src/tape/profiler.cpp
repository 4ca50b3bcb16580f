#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <map>
#include <ostream>
#include <tuple>
#include <voxgrad/name_scope.hpp>
#include <voxgrad/profiler.hpp>

#include "op_timing.hpp"
#include "tape/recording.hpp"
#include "text_table.hpp"

namespace voxgrad {

struct Profile {
  ProfilerOptions options;
  double start = 0;
  double last_end = 0;  // of the latest op
  std::map<std::tuple<std::string, std::string, std::string, bool>, ProfileRow> rows;

  // What kernels have said about the op that is running.
  std::string algorithm;
  double flops = 0;
};

namespace {

thread_local std::vector<Profile*> live;  // the last one collects

}  // namespace

bool profile::is_on() { return !live.empty(); }

double profile::now() {
  return is_on() ? std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count() : 0;
}

void profile::note(std::string_view algorithm, double flops) {
  if (!is_on()) return;
  Profile& self = *live.back();
  self.flops += flops;
  if (self.algorithm.ends_with(algorithm)) return;
  self.algorithm += self.algorithm.empty() ? "" : ", ";
  self.algorithm += algorithm;
}

double profile::bytes_of(const std::vector<Tensor>& tensors) {
  std::int64_t bytes = 0;
  for (const Tensor& tensor : tensors) bytes += tensor.defined() ? tensor.numel() * size_of(tensor.dtype()) : 0;
  return static_cast<double>(bytes);
}

void profile::count_forward(const std::string& op, const std::vector<Tensor>& inputs,
                            const std::vector<Tensor>& outputs, const std::vector<Tensor>& saved) {
  if (!is_on() || Recording::is_in_backward()) return;
  const auto is_input = [&](const Tensor& tensor) {
    return std::ranges::any_of(inputs, [&](const Tensor& input) {
      return input.defined() && TensorImpl::of(input).storage == TensorImpl::of(tensor).storage;
    });
  };
  if (std::ranges::all_of(outputs, is_input)) return;  // a view does no work
  double start = now();
  for (const std::vector<Tensor>* made : {&outputs, &saved}) {
    for (const Tensor& tensor : *made) {
      if (tensor.defined() && !is_input(tensor)) start = std::min(start, TensorImpl::of(tensor).storage->made_at);
    }
  }
  count(op, NameScope::current(), /*backward=*/false, start, bytes_of(inputs) + bytes_of(outputs));
}

void profile::count(const std::string& op, const std::string& scope, bool backward, double start, double bytes) {
  if (!is_on()) return;
  Profile& self = *live.back();
  const ProfileRow first{.op = op,
                         .scope = self.options.by_module ? scope : "",
                         .algorithm = std::exchange(self.algorithm, ""),
                         .backward = backward};
  ProfileRow& row = self.rows.try_emplace({first.op, first.scope, first.algorithm, backward}, first).first->second;
  const double end = now();
  row.calls += 1;
  row.seconds += end - std::max(start, self.last_end);  // no moment is counted twice
  row.flops += std::exchange(self.flops, 0);
  row.bytes += bytes;
  self.last_end = end;
}

Profiler::Profiler(const ProfilerOptions& options) : profile_(std::make_unique<Profile>()) {
  live.push_back(profile_.get());
  profile_->options = options;
  profile_->start = profile_->last_end = profile::now();
}

Profiler::~Profiler() { std::erase(live, profile_.get()); }

double Profiler::seconds() const { return profile_->last_end - profile_->start; }

std::vector<ProfileRow> Profiler::rows() const {
  std::vector<ProfileRow> rows;
  for (const auto& [key, row] : profile_->rows) rows.push_back(row);
  std::ranges::stable_sort(rows, std::greater(), &ProfileRow::seconds);
  return rows;
}

std::ostream& operator<<(std::ostream& out, const Profiler& profiler) {
  TextTable table({{"op"},
                   {"pass"},
                   {"algorithm"},
                   {"calls", Align::Right},
                   {"ms", Align::Right},
                   {"share", Align::Right},
                   {"GFLOP/s", Align::Right},
                   {"MB", Align::Right},
                   {"GB/s", Align::Right}});
  const auto ms = [](double seconds) { return fmt::format("{:.2f}", 1e3 * seconds); };
  const auto share = [&](double seconds) {
    return fmt::format("{:.1f}%", seconds > 0 ? 100 * seconds / profiler.seconds() : 0.0);
  };
  double between = profiler.seconds();
  for (const ProfileRow& row : profiler.rows()) {
    table.add_row({row.scope.empty() ? row.op : row.scope + ": " + row.op, row.backward ? "backward" : "forward",
                   row.algorithm, std::to_string(row.calls), ms(row.seconds), share(row.seconds),
                   row.flops > 0 ? fmt::format("{:.0f}", row.flops / row.seconds / 1e9) : "",
                   fmt::format("{:.1f}", row.bytes / 1e6), fmt::format("{:.1f}", row.bytes / row.seconds / 1e9)});
    between -= row.seconds;
  }
  for (const auto& [title, seconds] :
       {std::pair{"(between ops)", std::max(between, 0.0)}, {"total", profiler.seconds()}}) {
    table.add_row({title, "", "", "", ms(seconds), share(seconds), "", "", ""});
  }
  return out << table.text();
}

}  // namespace voxgrad
