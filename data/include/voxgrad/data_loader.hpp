#pragma once
#include <cstdint>
#include <memory>
#include <voxgrad/dataset.hpp>

namespace voxgrad {

struct DataLoaderOptions {
  std::int64_t batch_size = 1;
  bool shuffle = false;
  int num_workers = 0;     ///< threads that each prepare a batch ahead; with 0, `next` does the work
  bool drop_last = false;  ///< leave out an epoch's last batch if it would be smaller
  std::uint64_t seed = 0;
  /// Under MPI, each rank takes every `world_size`-th sample. So that all get equally many, the first samples of an
  /// epoch are repeated at its end, as by PyTorch's DistributedSampler.
  int rank = 0;
  int world_size = 1;
};

/// Takes samples from a dataset, transforms them and stacks them into batches.
///
///   vg::DataLoader loader(training, augment, {.batch_size = 2, .shuffle = true, .num_workers = 1});
///   const auto [images, labels] = loader.next();         // goes on from one epoch to the next
///   for (const auto& [images, labels] : loader) { ... }  // or the rest of one epoch
///
/// Sample i of epoch e has a generator of its own, seeded by (seed, e, i). So the number of workers changes no bit, and
/// the loader's state is just its epoch and its position in it.
class DataLoader {
 public:
  DataLoader(const Dataset& dataset, const Transform& transform, const DataLoaderOptions& options);
  explicit DataLoader(const Dataset& dataset, const DataLoaderOptions& options = {});
  /// Waits for the batches that are being prepared.
  ~DataLoader();
  DataLoader(DataLoader&&) noexcept;
  DataLoader& operator=(DataLoader&&) noexcept;

  /// The next batch. If a worker failed on it, the error is thrown here, and the next call goes on after that batch.
  LabeledBatch next();

  /// The number of batches in an epoch, on each rank.
  std::int64_t size() const;
  /// The epoch of the next batch, from 0.
  std::int64_t epoch() const;

  /// The place of the next batch. Every rank has the same.
  StateDict state_dict() const;
  void load_state_dict(const StateDict& state);

  class Iterator {
   public:
    const LabeledBatch& operator*() const { return batch_; }
    void operator++();
    bool operator==(const Iterator& other) const { return loader_ == other.loader_; }

   private:
    friend class DataLoader;
    DataLoader* loader_ = nullptr;  // null at the end
    std::int64_t epoch_ = 0;
    LabeledBatch batch_;
  };
  Iterator begin();
  Iterator end() { return {}; }

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace voxgrad
