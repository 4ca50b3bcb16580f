#include <fmt/format.h>

#include <algorithm>
#include <ostream>
#include <voxgrad/profiler.hpp>

#include "op_timing.hpp"
#include "runtime/timings.hpp"
#include "text_table.hpp"

namespace voxgrad {

namespace {

thread_local std::vector<Profile*> live_profiles;  // this thread's profilers, of which the last one collects

}  // namespace

Profiler::Profiler(const ProfilerOptions& options) : profile_(std::make_unique<Profile>()) {
  live_profiles.push_back(Profile::current = profile_.get());
  profile_->options = options;
  profile_->start = profile_->last_end = profile::now();
}

Profiler::~Profiler() {
  std::erase(live_profiles, profile_.get());
  Profile::current = live_profiles.empty() ? nullptr : live_profiles.back();
}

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
