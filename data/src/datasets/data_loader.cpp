// Batches are numbered from the start of the run, and a batch is a function of its number alone. So a worker is just a
// thread that computes a later number, and resuming is just setting the number.
#include <algorithm>
#include <cmath>
#include <deque>
#include <future>
#include <numeric>
#include <voxgrad/data_loader.hpp>

#include "checks.hpp"
#include "datasets/sample_source.hpp"
#include "modes.hpp"
#include "partition.hpp"

namespace voxgrad {
namespace {

std::uint64_t mix(std::uint64_t seed, std::uint64_t number) {
  Generator generator(seed);
  generator.discard(number);
  return generator.next();
}

/// One sample of a batch.
struct Draw {
  std::int64_t index;
  std::uint64_t seed;
};

LabeledBatch make_batch(const Dataset& dataset, const std::vector<Draw>& draws) {
  std::vector<Sample> samples;
  for (const Draw& draw : draws) {
    const detail::SeededScope seeded(draw.seed);
    samples.push_back(dataset[draw.index]);
  }
  LabeledBatch batch = collate(samples);
  for (const Draw& draw : draws) batch.indices.push_back(dataset.original_index(draw.index));
  return batch;
}

/// As many indices as there are weights, drawn with replacement.
std::vector<std::int32_t> draw_by_weight(const std::vector<double>& weights, Generator& generator) {
  std::vector<double> sums(weights.size());
  std::partial_sum(weights.begin(), weights.end(), sums.begin());
  std::vector<std::int32_t> indices(weights.size());
  for (std::int32_t& index : indices) {
    index = std::ranges::lower_bound(sums, (1 - generator.uniform()) * sums.back()) - sums.begin();
  }
  return indices;
}

void check_weights(const std::vector<double>& weights, std::int64_t samples) {
  if (std::ssize(weights) != samples) {
    fail("DataLoader: expected a weight for each of the dataset's {} samples, but got {}", samples, weights.size());
  }
  if (std::ranges::min(weights) < 0 || !std::isnormal(std::accumulate(weights.begin(), weights.end(), 0.0))) {
    fail("DataLoader: expected finite weights of 0 or more, and not all 0");
  }
}

}  // namespace

struct DataLoader::State {
  Dataset dataset;
  DataLoaderOptions options;
  std::int64_t samples_per_rank = divide_up(dataset.size(), options.world_size);
  std::int64_t batches =
      options.drop_last ? samples_per_rank / options.batch_size : divide_up(samples_per_rank, options.batch_size);

  std::uint64_t seed = options.seed.value_or(options.world_size > 1 ? 0 : initial_seed());
  std::int64_t next_number = 0;
  bool is_just_resumed = false;
  std::int64_t shuffled_epoch = -1;
  std::vector<std::int32_t> order = {};  // of the samples in that epoch
  /// The batches from `next_number` on that workers have begun. The destructor of each waits for its thread.
  std::deque<std::future<LabeledBatch>> begun = {};

  std::vector<Draw> draws_of(std::int64_t number) {
    const std::int64_t epoch = number / batches;
    const std::uint64_t epoch_seed = mix(seed, epoch);
    const bool is_drawn = options.shuffle || !options.weights.empty();
    if (is_drawn && std::exchange(shuffled_epoch, epoch) != epoch) {
      Generator generator(~epoch_seed);
      order = options.weights.empty() ? randperm(dataset.size(), generator).to_vector<std::int32_t>()
                                      : draw_by_weight(options.weights, generator);
    }
    std::vector<Draw> draws;
    const std::int64_t first = number % batches * options.batch_size;
    for (std::int64_t k = first; k < std::min(first + options.batch_size, samples_per_rank); ++k) {
      const std::int64_t position = k * options.world_size + options.rank;
      const std::int64_t place = position % dataset.size();
      draws.push_back({is_drawn ? order[place] : place, mix(epoch_seed, position)});
    }
    return draws;
  }

  void keep_workers_busy() {
    while (std::ssize(begun) < options.num_workers) {
      begun.push_back(std::async(std::launch::async, [this, draws = draws_of(next_number + std::ssize(begun))] {
        modes().is_serial = true;
        return make_batch(dataset, draws);
      }));
    }
  }

  void go_to(std::int64_t number) {
    begun.clear();
    shuffled_epoch = -1;
    next_number = number;
  }

  /// How many samples all the ranks take in one step.
  std::int64_t samples_per_step() const { return options.batch_size * options.world_size; }
};

DataLoader::DataLoader(const Dataset& dataset, const Transform& transform, const DataLoaderOptions& options)
    : DataLoader(Dataset(dataset, transform), options) {}

DataLoader::DataLoader(const Dataset& dataset, const DataLoaderOptions& options) {
  if (options.batch_size < 1 || options.num_workers < 0 || options.rank < 0 || options.rank >= options.world_size) {
    fail("DataLoader: expected batch_size >= 1, num_workers >= 0 and 0 <= rank < world_size, but got {}, {}, {} and {}",
         options.batch_size, options.num_workers, options.rank, options.world_size);
  }
  if (!options.weights.empty()) check_weights(options.weights, dataset.size());
  detail::claim_default_generator();
  state_ = std::make_unique<State>(State{dataset, options});
}

DataLoader::~DataLoader() = default;
DataLoader::DataLoader(DataLoader&&) noexcept = default;
DataLoader& DataLoader::operator=(DataLoader&&) noexcept = default;

std::int64_t DataLoader::size() const { return state_->batches; }

std::int64_t DataLoader::epoch() const { return size() == 0 ? 0 : state_->next_number / size(); }

LabeledBatch DataLoader::next() {
  State& state = *state_;
  if (size() == 0) {
    fail("DataLoader: the dataset's {} samples make no batch of {}", state.dataset.size(), state.options.batch_size);
  }
  state.is_just_resumed = false;
  if (state.options.num_workers == 0) return make_batch(state.dataset, state.draws_of(state.next_number++));
  state.keep_workers_busy();
  std::future<LabeledBatch> batch = std::move(state.begun.front());
  state.begun.pop_front();
  ++state.next_number;
  batch.wait();
  state.keep_workers_busy();
  return batch.get();
}

// The position counts samples and not batches, so it keeps its meaning under another batch size or number of ranks.
StateDict DataLoader::state_dict() const {
  const std::int64_t position = (state_->next_number - epoch() * size()) * state_->samples_per_step();
  const std::uint64_t seed = state_->seed;
  return {{"seed", tensor<std::int32_t>({static_cast<std::int32_t>(seed), static_cast<std::int32_t>(seed >> 32)})},
          {"epoch", full({}, epoch(), DType::Float64)},
          {"position", full({}, position, DType::Float64)}};
}

void DataLoader::load_state_dict(const StateDict& state) {
  constexpr std::string_view op = "DataLoader::load_state_dict";
  const auto read = [&](const std::string& key) {
    if (state.size() != 2 + state.count("seed") || !state.contains(key)) {
      fail(R"({}: expected the keys "epoch", "position" and "seed")", op);
    }
    check_shape(op, key, state.at(key), {});
    const double value = state.at(key).item();
    if (!(value >= 0 && value < 1e9) || value != std::floor(value)) fail("{}: {} is no {}", op, value, key);
    return static_cast<std::int64_t>(value);
  };
  const std::int64_t saved_epoch = read("epoch");
  const std::int64_t position = read("position");
  const std::int64_t step = state_->samples_per_step();
  if (position % step != 0 || (position > 0 && position / step >= size())) {
    fail(
        "{}: no batch starts at sample {}, since an epoch is {} steps of {} samples; was it saved with another dataset "
        "or batch size?",
        op, position, size(), step);
  }
  // A state without a seed was saved when the default was 0.
  std::uint64_t seed = state_->options.seed.value_or(0);
  if (state.contains("seed")) {
    check_dtype(op, "seed", state.at("seed"), DType::Int32);
    check_shape(op, "seed", state.at("seed"), {2});
    const std::vector<std::int32_t> halves = state.at("seed").to_vector<std::int32_t>();
    seed = static_cast<std::uint32_t>(halves[0]) | std::uint64_t{static_cast<std::uint32_t>(halves[1])} << 32;
  }
  state_->go_to(saved_epoch * size() + position / step);
  state_->seed = seed;
  state_->is_just_resumed = true;
}

DataLoader::Iterator DataLoader::begin() {
  if (size() == 0) return end();
  if (!state_->is_just_resumed && state_->next_number % size() != 0) state_->go_to((epoch() + 1) * size());
  Iterator first;
  first.loader_ = this;
  first.epoch_ = epoch();
  first.batch_ = next();
  return first;
}

void DataLoader::Iterator::operator++() {
  if (loader_->epoch() == epoch_) {
    batch_ = loader_->next();
  } else {
    loader_ = nullptr;
  }
}

}  // namespace voxgrad
