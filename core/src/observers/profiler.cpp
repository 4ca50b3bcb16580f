#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <map>
#include <mutex>
#include <ostream>
#include <voxgrad/name_scope.hpp>
#include <voxgrad/profiler.hpp>

#include "observer.hpp"
#include "profile.hpp"
#include "storage/tensor_impl.hpp"
#include "text_table.hpp"

namespace voxgrad {

static double clock_seconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

struct Profile : Observer {
  bool needs_each_op() const override { return false; }  // it times what would run without it

  void on_begin() override {
    const std::lock_guard lock(mutex);
    began = clock_seconds();
  }

  void on_allocate(const Tensor& tensor) override {
    const std::lock_guard lock(mutex);
    allocated_at[TensorImpl::of(tensor).storage->serial] = clock_seconds();
  }

  // A built-in op that has no OpScope is a check and one kernel, which begins by taking the memory for the result.
  void on_op(const OpCall& call, bool is_step) override {
    if (is_step || call.is_view()) return;  // a view does no work
    const std::lock_guard lock(mutex);
    const bool is_one_kernel = call.descriptor != nullptr && began < last_end;
    count(std::string(call.name), NameScope::current(), /*backward=*/false,
          is_one_kernel ? allocated_at[TensorImpl::of(call.results[0]).storage->serial] : began,
          profile::bytes_of(call.inputs) + profile::bytes_of(call.results));
  }

  void on_hook(const HookCall& call) override {
    const std::lock_guard lock(mutex);
    count(call.entry.name, call.entry.scope, /*backward=*/true, began,
          profile::bytes_of(call.saved) + profile::bytes_of(call.dy) + profile::bytes_of(call.dx));
  }

  void count(const std::string& op, const std::string& scope, bool backward, double from, double bytes) {
    const ProfileRow first{.op = op,
                           .scope = options.by_module ? scope : "",
                           .algorithm = std::exchange(algorithm, ""),
                           .backward = backward};
    ProfileRow& row = rows.try_emplace({first.op, first.scope, first.algorithm, backward}, first).first->second;
    const double end = clock_seconds();
    row.calls += 1;
    row.seconds += end - std::max(from, last_end);  // no moment is counted twice
    row.flops += std::exchange(flops, 0);
    row.bytes += bytes;
    last_end = end;
    allocated_at.clear();
  }

  ProfilerOptions options;
  std::mutex mutex;
  double start = clock_seconds();
  double last_end = start;  // of the latest op
  std::map<std::tuple<std::string, std::string, std::string, bool>, ProfileRow> rows;

  // Of the op that is running.
  double began = 0;
  std::map<std::uint64_t, double> allocated_at;  // by storage
  std::string algorithm;
  double flops = 0;
};

/// Calls `change(profile)` for each one that watches this thread.
template <class Change>
static void for_each_profile(const Change& change) {
  for_each_observer([&](Observer& observer) {
    auto* const profile = dynamic_cast<Profile*>(&observer);
    if (profile == nullptr) return;
    const std::lock_guard lock(profile->mutex);
    change(*profile);
  });
}

bool profile::is_on() {
  bool found = false;
  for_each_profile([&](const Profile& /*profile*/) { found = true; });
  return found;
}

double profile::now() { return is_on() ? clock_seconds() : 0; }

void profile::note(std::string_view algorithm, double flops) {
  for_each_profile([&](Profile& profile) {
    profile.flops += flops;
    if (profile.algorithm.find(algorithm) != std::string::npos) return;
    profile.algorithm += profile.algorithm.empty() ? "" : ", ";
    profile.algorithm += algorithm;
  });
}

void profile::count(const std::string& op, const std::string& scope, bool backward, double start, double bytes) {
  for_each_profile([&](Profile& profile) { profile.count(op, scope, backward, start, bytes); });
}

Profiler::Profiler(const ProfilerOptions& options) : profile_(std::make_unique<Profile>()) {
  profile_->options = options;
}

Profiler::~Profiler() = default;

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
