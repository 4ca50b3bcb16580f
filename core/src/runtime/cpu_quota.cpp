#include "cpu_quota.hpp"

#include <algorithm>
#include <cmath>
#include <fstream>
#include <string>

namespace voxgrad {
namespace {

namespace fs = std::filesystem;

/// One group's limit: the microseconds that it may run in each period, over the length of the period.
std::optional<int> quota_of(const fs::path& group) {
  double quota = 0;
  double period = 0;
  std::ifstream(group / "cpu.max") >> quota >> period;  // version 2, where no limit is "max"
  std::ifstream(group / "cpu.cfs_quota_us") >> quota;   // version 1, where no limit is -1
  std::ifstream(group / "cpu.cfs_period_us") >> period;
  if (quota <= 0 || period <= 0) return {};
  return static_cast<int>(std::min(std::ceil(quota / period), 1e6));
}

}  // namespace

std::optional<int> cpu_quota(const fs::path& root) {
  std::optional<int> smallest;
  std::ifstream memberships(root / "proc/self/cgroup");
  // Each line is "number:controllers:path". Version 2 has one line, with no controllers.
  for (std::string number, controllers, path; std::getline(memberships, number, ':') &&
                                              std::getline(memberships, controllers, ':') &&
                                              std::getline(memberships, path);) {
    if (!controllers.empty() && ("," + controllers + ",").find(",cpu,") == std::string::npos) continue;
    const fs::path mount = root / "sys/fs/cgroup" / (controllers.empty() ? "" : "cpu");
    // The limit of every group above this one holds too.
    for (fs::path group = fs::path(path).relative_path();; group = group.parent_path()) {
      if (const auto quota = quota_of(mount / group)) smallest = std::min(*quota, smallest.value_or(*quota));
      if (group.empty()) break;
    }
  }
  return smallest;
}

}  // namespace voxgrad
