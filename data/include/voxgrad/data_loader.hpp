#pragma once
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>
#include <voxgrad/dataset.hpp>

namespace voxgrad {

struct DataLoaderOptions {
  std::int64_t batch_size = 1;
  bool shuffle = false;
  int num_workers = 0;     ///< threads that each prepare a batch ahead; with 0, `next` does the work
  bool drop_last = false;  ///< leave out an epoch's last batch if it would be smaller
  /// It decides the order and every random transform. By default it is what `manual_seed` was last given. Several
  /// ranks must agree on it, so their default is 0.
  std::optional<std::uint64_t> seed = {};
  /// Under MPI, each rank takes every `world_size`-th sample. So that all get equally many, the first samples of an
  /// epoch are repeated at its end, as by PyTorch's DistributedSampler.
  int rank = 0;
  int world_size = 1;
  /// One for each sample. An epoch then draws its samples with replacement, each as often as its weight says.
  std::vector<double> weights = {};
};

/// Takes samples from a dataset, transforms them and stacks them into batches.
///
///   vg::DataLoader loader(training, augment, {.batch_size = 2, .shuffle = true, .num_workers = 1});
///   const auto [images, labels] = loader.next();         // goes on from one epoch to the next
///   for (const auto& [images, labels] : loader) { ... }  // or one whole epoch
///
/// Sample i of epoch e has a generator of its own, seeded by (seed, e, i). So the number of workers changes no bit, and
/// the loader's state is just its seed, its epoch and its position in that.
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

  /// The seed, and the place of the next batch. Every rank has the same.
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
  /// A loop leaves out the rest of an epoch that was begun, and takes the next one whole. But right after
  /// `load_state_dict`, it goes on from that place.
  Iterator begin();
  Iterator end() { return {}; }

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace voxgrad
