// Datasets that keep their prepared samples, in memory or on disk.
#include <algorithm>
#include <voxgrad/dataset.hpp>
#include <voxgrad/parallel.hpp>

#include "datasets/sample_file.hpp"
#include "datasets/sample_source.hpp"
#include "fail.hpp"
#include "transforms/working_sample.hpp"

namespace voxgrad {
namespace {

using namespace data;
using detail::SampleSource;
namespace fs = std::filesystem;

/// A dataset and its transform, cut in two before the first random step.
class Preparation {
 public:
  Preparation(Dataset dataset, const Transform& transform) : dataset_(std::move(dataset)) {
    bool is_random = false;
    for (const detail::TransformStep& step : transform.steps()) {
      is_random |= step.is_random;
      Transform& part = is_random ? rest_ : cached_;
      part = {part, Transform(step)};
    }
  }

  /// The sample to keep. If the dataset draws random numbers, they depend on the index alone, and not on the thread.
  Sample prepare(std::int64_t index) const {
    const detail::SeededScope seeded(index);
    return dataset_.get(index, cached_);
  }

  /// What is left to do to a kept sample, followed by `transform`.
  Transform rest_and(const Transform& transform) const { return {rest_, transform}; }

 private:
  Dataset dataset_;
  Transform cached_;
  Transform rest_;
};

SampleSource in_memory(const Dataset& dataset, const Transform& transform) {
  struct Kept {
    Sample sample;
    LabelIndex index;
  };
  const Preparation preparation(dataset, transform);
  const auto kept = std::make_shared<std::vector<Kept>>(dataset.size());
  detail::claim_default_generator();
  parallel_for(dataset.size(), [&](std::int64_t index) {
    const Sample sample = preparation.prepare(index);
    (*kept)[index] = {sample, index_labels(sample.labels)};
  });
  const auto get = [=](std::int64_t index, const Transform& then, Generator& generator) {
    const Kept& own = (*kept)[index];
    return detail::WorkingSample(own.sample, &own.index).run(preparation.rest_and(then), generator);
  };
  return {dataset.size(), get, [dataset](std::int64_t index) { return dataset.files(index); }};
}

std::size_t hash_of(std::string_view bytes) { return std::hash<std::string_view>()(bytes); }

/// Transforms cannot be compared, so one is known by what it makes of a sample.
std::string fingerprint(const Sample& sample) {
  const auto hash_values = [](const void* values, const Tensor& tensor) {
    return hash_of({static_cast<const char*>(values), static_cast<std::size_t>(4 * tensor.numel())});
  };
  return fmt::format("{} {} {}", to_string(sample.image.shape()), hash_values(sample.image.data<float>(), sample.image),
                     sample.labels.defined() ? hash_values(sample.labels.data<std::int32_t>(), sample.labels) : 0);
}

/// The size and the time of a file, which change when it is edited. Those of a DICOM folder change with its list of
/// files.
std::string stamp(const fs::path& file) {
  std::error_code missing;
  const auto time = static_cast<std::int64_t>(fs::last_write_time(file, missing).time_since_epoch().count());
  return fmt::format("{} {} ", fs::file_size(file, missing), time);
}

SampleSource on_disk(const Dataset& dataset, const Transform& transform, const fs::path& folder) {
  if (folder.empty()) fail("PersistentDataset: expected a folder for the cache, but its path is empty");
  const Preparation preparation(dataset, transform);
  const std::string of_transform = dataset.size() > 0 ? fingerprint(preparation.prepare(0)) : "";
  make_folder(folder);

  const auto get = [=](std::int64_t index, const Transform& then, Generator& generator) {
    // The file's name says which case it is, and the key inside it says which state of that case and of the transform.
    CaseFiles files = dataset.files(index);
    if (!files.labels.empty()) files.images.push_back(files.labels);
    std::string identity = files.name;
    std::string state = of_transform;
    for (const fs::path& source : files.images) {
      identity += '\n' + fs::absolute(source).lexically_normal().string();
      state += stamp(source);
    }
    const fs::path file = folder / fmt::format("{:016x}.sample", hash_of(identity));
    if (fs::exists(file)) {
      const SampleFile kept(file);
      if (kept.has_key(hash_of(state))) return kept.get(preparation.rest_and(then), generator);
    }
    const Sample sample = preparation.prepare(index);
    write_sample_file(file, sample, hash_of(state), Flush::ToDisk);
    return preparation.rest_and(then)(sample, generator);
  };
  return {dataset.size(), get, [dataset](std::int64_t index) { return dataset.files(index); }};
}

}  // namespace

CacheDataset::CacheDataset(const Dataset& dataset, const Transform& transform)
    : Dataset(in_memory(dataset, transform)) {}

PersistentDataset::PersistentDataset(const Dataset& dataset, const Transform& transform, const fs::path& cache_dir)
    : Dataset(on_disk(dataset, transform, cache_dir)) {}

}  // namespace voxgrad
