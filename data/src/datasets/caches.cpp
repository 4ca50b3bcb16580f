// Datasets that keep their prepared samples, in memory or on disk.
#include <chrono>
#include <mutex>
#include <voxgrad/dataset.hpp>
#include <voxgrad/parallel.hpp>

#include "datasets/file_source.hpp"
#include "datasets/preparation.hpp"
#include "datasets/sample_file.hpp"
#include "fail.hpp"
#include "fingerprint.hpp"
#include "transforms/working_sample.hpp"

namespace voxgrad {
namespace {

using namespace data;

namespace fs = std::filesystem;

Dataset in_memory(const Preparation& preparation) {
  struct Kept {
    Sample sample;
    LabelIndex index;
  };
  const auto kept = std::make_shared<std::vector<Kept>>(preparation.source().size);
  detail::claim_default_generator();
  parallel_for(std::ssize(*kept), [&](std::int64_t index) {
    const Sample sample = preparation.prepare(index);
    (*kept)[index] = {sample, index_labels(sample.labels)};
  });
  return preparation.cached([kept](std::int64_t index, const Transform& transform, Generator& generator) {
    const Kept& own = (*kept)[index];
    return detail::WorkingSample(own.sample, &own.index).run(transform, generator);
  });
}

std::string identity_of(const VolumeGeometry& geometry) {
  return detail::identify("geometry", geometry.spacing, geometry.qform, geometry.qform_code, geometry.sform,
                          geometry.sform_code, geometry.unit, geometry.time_step, geometry.nifti_version,
                          geometry.nifti_axes);
}

std::string identity_of(const Sample& sample) {
  Fingerprint voxels;
  voxels.add_tensor(sample.image);
  if (sample.labels.defined()) voxels.add_text(to_string(sample.labels.dtype())).add_tensor(sample.labels);
  const OriginalGrid original = sample.original.value_or(OriginalGrid());
  return detail::identify(sample.name, original.size, original.is_reachable) + voxels.text() +
         identity_of(sample.geometry) + identity_of(original.geometry);
}

/// The size and the time of a file, which change when it is edited.
std::string stamp(const fs::path& file) {
  std::error_code missing;
  const auto time = static_cast<std::int64_t>(fs::last_write_time(file, missing).time_since_epoch().count());
  return fmt::format("{} {} ", fs::file_size(file, missing), time);
}

/// A file's time is coarse, so one that was written a moment ago can change again and keep its stamp.
bool is_settled(const fs::path& file) {
  std::error_code missing;
  return std::chrono::abs(fs::file_time_type::clock::now() - fs::last_write_time(file, missing)) >
         std::chrono::seconds(2);
}

/// A file's name says which case it holds, and the key inside it says what it was made from. Keys and checksums come
/// from contents. They take time, so each is worked out once, and again only when the stamp of a file has changed.
class DiskCache {
 public:
  DiskCache(Preparation preparation, fs::path folder)
      : preparation_(std::move(preparation)), folder_(std::move(folder)), checked_(preparation_.source().size) {}

  Sample get(std::int64_t index, const Transform& transform, Generator& generator) {
    const CaseFiles files = preparation_.source().files(index);
    const fs::path file = file_of(files);
    const Checked before = recall(index);
    Checked now = {.sources = "stamps ", .key = before.key};
    for (const fs::path& source : files_behind(files)) now.sources += stamp(source);

    std::optional<Sample> prepared;
    const bool is_key_fresh = now.sources != before.sources;
    if (is_key_fresh) now.key = find_key(index, prepared);
    if (fs::exists(file)) {
      if (is_settled(file)) now.file = stamp(file);
      const bool is_trusted = !now.file.empty() && now.file == before.file;
      const SampleFile kept(file, is_trusted ? SampleFile::Check::Size : SampleFile::Check::Checksum);
      if (kept.has_key(now.key)) {
        remember(index, now);
        return kept.get(transform, generator);
      }
    }
    if (!is_key_fresh) now.key = find_key(index, prepared);
    if (!prepared) prepared = preparation_.prepare(index);
    write_sample_file(file, *prepared, now.key, Flush::ToDisk);
    remember(index, {.sources = now.sources, .key = now.key});
    return transform(*prepared, generator);
  }

 private:
  struct Checked {
    std::string sources = {};  // the stamps of the case's files when the key was found
    std::uint64_t key = 0;
    std::string file = {};  // the stamp of the cache file when its checksum was right
  };

  fs::path file_of(const CaseFiles& files) const {
    Fingerprint name;
    name.add_text(files.name);
    for (const fs::path& image : files.images) name.add_text('\n' + fs::absolute(image).lexically_normal().string());
    if (!files.labels.empty()) name.add_text('\n' + fs::absolute(files.labels).lexically_normal().string());
    return folder_ / (name.text() + ".sample");
  }

  /// A function cannot be compared with another, so it is known by what it makes. That is then left in `prepared`.
  std::uint64_t find_key(std::int64_t index, std::optional<Sample>& prepared) const {
    const std::optional<std::string>& steps = preparation_.steps_identity();
    if (!steps) return Fingerprint().add_text(identity_of(prepared.emplace(preparation_.prepare(index)))).value();
    const auto& identity = preparation_.source().identity;
    return Fingerprint()
        .add_text(*steps)
        .add_text(identity ? identity(index) : identity_of(preparation_.read(index)))
        .value();
  }

  Checked recall(std::int64_t index) {
    const std::lock_guard lock(mutex_);
    return checked_[index];
  }

  void remember(std::int64_t index, Checked checked) {
    const std::lock_guard lock(mutex_);
    checked_[index] = std::move(checked);
  }

  Preparation preparation_;
  fs::path folder_;
  std::mutex mutex_;
  std::vector<Checked> checked_;
};

Dataset on_disk(const Preparation& preparation, const fs::path& folder) {
  if (folder.empty()) fail("PersistentDataset: expected a folder for the cache, but its path is empty");
  make_folder(folder);
  return preparation.cached(std::bind_front(&DiskCache::get, std::make_shared<DiskCache>(preparation, folder)));
}

}  // namespace

CacheDataset::CacheDataset(const Dataset& dataset, const Transform& transform)
    : Dataset(in_memory({dataset, transform})) {}

PersistentDataset::PersistentDataset(const Dataset& dataset, const Transform& transform, const fs::path& cache_dir)
    : Dataset(on_disk({dataset, transform}, cache_dir)) {}

}  // namespace voxgrad
