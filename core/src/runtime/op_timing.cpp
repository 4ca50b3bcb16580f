#include "op_timing.hpp"

#include <algorithm>
#include <chrono>
#include <utility>

#include "runtime/timings.hpp"

namespace voxgrad::profile {

bool is_on() { return Profile::current != nullptr; }

double now() {
  return is_on() ? std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count() : 0;
}

void note(std::string_view algorithm, double flops) {
  if (!is_on()) return;
  Profile& self = *Profile::current;
  const std::lock_guard lock(self.mutex);
  self.flops += flops;
  if (self.algorithm.find(algorithm) != std::string::npos) return;
  self.algorithm += self.algorithm.empty() ? "" : ", ";
  self.algorithm += algorithm;
}

void count(const std::string& op, const std::string& scope, bool backward, double start, double bytes) {
  if (!is_on()) return;
  Profile& self = *Profile::current;
  const std::lock_guard lock(self.mutex);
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

}  // namespace voxgrad::profile
