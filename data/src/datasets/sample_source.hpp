#pragma once
#include <functional>
#include <utility>
#include <voxgrad/dataset.hpp>

namespace voxgrad::detail {

/// What stands behind a `Dataset`. It is handed the transform, instead of returning a sample for the caller to
/// transform, so that a cache can lend its voxels for just the time that the transform takes.
struct SampleSource {
  std::int64_t size = 0;
  std::function<Sample(std::int64_t index, const Transform& transform, Generator& generator)> get = {};
  std::function<CaseFiles(std::int64_t index)> files = [](std::int64_t index) {
    return CaseFiles{.name = std::to_string(index)};
  };
  std::function<std::int64_t(std::int64_t index)> original_index = std::identity();
  /// Tells a sample from any other without decoding it. It is empty if only the sample itself can tell.
  std::function<std::string(std::int64_t index)> identity = {};
};

/// A dataset, taken apart.
struct DatasetParts {
  explicit DatasetParts(const Dataset& dataset) : source(*dataset.source_), transform(dataset.transform_) {}

  static Dataset join(SampleSource from, Transform then = {}) { return Dataset(std::move(from), std::move(then)); }

  SampleSource source;
  Transform transform;
};

/// A thread's generator is seeded by the order in which threads first use theirs. Call this before starting other
/// threads, so that the caller's random numbers do not depend on a race with them.
inline void claim_default_generator() { default_generator(); }

/// Seeds this thread's `default_generator()` for as long as it lives, and then puts the earlier state back.
class SeededScope {
 public:
  explicit SeededScope(std::uint64_t seed) : before_(std::exchange(default_generator(), Generator(seed))) {}
  ~SeededScope() { default_generator() = before_; }
  SeededScope(const SeededScope&) = delete;
  SeededScope& operator=(const SeededScope&) = delete;

 private:
  Generator before_;
};

}  // namespace voxgrad::detail
