#pragma once
#include <filesystem>
#include <optional>

namespace voxgrad {

/// How many processors' worth of time Linux's control groups allow this process, rounded up, if they set a limit.
/// That is how `docker --cpus` and Kubernetes limit a container, which still sees all of the host's processors.
/// The files are looked for under `root`.
std::optional<int> cpu_quota(const std::filesystem::path& root = "/");

}  // namespace voxgrad
