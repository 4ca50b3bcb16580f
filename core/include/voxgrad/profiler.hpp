#pragma once
#include <cstdint>
#include <iosfwd>
#include <memory>
#include <string>
#include <vector>

namespace voxgrad {

struct Profile;

struct ProfilerOptions {
  bool by_module = false;  ///< a row for each module that runs an op, not one for all of them
};

/// The calls of one op, in one direction, by one algorithm.
struct ProfileRow {
  std::string op = {};
  std::string scope = {};      ///< the module; empty unless `by_module`
  std::string algorithm = {};  ///< empty for ops that have only one
  bool backward = false;
  std::int64_t calls = 0;
  double seconds = 0;
  double flops = 0;  ///< as the op's definition counts them, so Winograd can pass the processor's peak
  double bytes = 0;  ///< of the tensors that went in and came out
};

/// Times every op that this thread runs while it lives, with or without a tape.
///
/// An op's forward time runs from the start of its `OpScope` until it calls `record`. An op of your own without
/// one is timed from the end of the op before it.
class Profiler {
 public:
  [[nodiscard]] explicit Profiler(const ProfilerOptions& options = {});
  ~Profiler();
  Profiler(const Profiler&) = delete;
  Profiler& operator=(const Profiler&) = delete;

  /// Slowest first.
  std::vector<ProfileRow> rows() const;
  /// From the profiler's start to the end of the last op.
  double seconds() const;

 private:
  std::unique_ptr<Profile> profile_;
};

/// The rows as a table.
std::ostream& operator<<(std::ostream& out, const Profiler& profiler);

}  // namespace voxgrad
