// Attention has a score for each of L queries and S keys. Both passes work on a tile of them at a time, which stays in
// the cache, and backward works each tile out again (Dao et al., 2022, "FlashAttention").
//
//                    a block of keys, transposed
//                   +---------------------------+
//                 E | k0 k1 k2 ...            :::|         The lanes of a vector are keys, so they are full at any
//                   +---------------------------+         head size, and a mask is read as it lies.
//            E
//          +----+   +---------------------------+         ::: is padding up to a whole vector. Its scores are
//   a few  | q0 |   |                         :::|         -infinity, which gives them no weight.
//  queries | q1 |   |     a tile of scores    :::|
//          +----+   +---------------------------+
#pragma once
#include <cstdint>
#include <optional>
#include <vector>
#include <voxgrad/parallel.hpp>

#include "kernels/attention.hpp"
#include "kernels/reader.hpp"
#include "kernels/simd/attention.hpp"
#include "kernels/simd/products.hpp"
#include "partition.hpp"

namespace voxgrad::kernels {

/// The most keys in a block. A window of 7^3 voxels is one block.
constexpr std::int64_t keys_in_a_block = 384;
/// The most queries in a tile: a multiple of the heights of the product's register blocks.
constexpr std::int64_t queries_in_a_tile = 24;

/// Some consecutive queries or keys.
struct Stretch {
  std::int64_t first = 0;
  std::int64_t count = 0;

  std::int64_t end() const { return first + count; }
};

/// [0, total) in stretches of about equal length, which is at most `most`. All but the last are a multiple of `unit`.
std::vector<Stretch> cut_evenly(std::int64_t total, std::int64_t most, std::int64_t unit);

/// A tensor (..., rows, columns) as one matrix for each entry of a batch. It keeps the tensor alive.
struct MatrixStack {
  MatrixStack(const Tensor& x, Shape batch, std::int64_t rows, std::int64_t columns);

  /// Where an entry's matrix starts, in elements.
  std::int64_t offset(std::int64_t entry) const;

  template <class T>
  simd::Rows<T> part(std::int64_t entry, Stretch down, Stretch across) const {
    const T* const corner = static_cast<const T*>(first) + offset(entry) + down.first * row_step + across.first * step;
    return {corner, down.count, across.count, row_step, step};
  }
  template <class T>
  simd::Rows<T> rows(std::int64_t entry, Stretch which) const {
    return part<T>(entry, which, {0, columns});
  }

  Tensor tensor;
  Shape batch;
  const void* first;
  std::int64_t columns;
  std::int64_t row_step;
  std::int64_t step;
};

/// An `Attention`, as all tasks read it.
struct AttentionProblem {
  explicit AttentionProblem(const Attention& attention);

  /// batch..., rows, columns
  Shape stack_of(std::int64_t rows, std::int64_t columns) const;
  double scores() const { return static_cast<double>(entries * queries) * static_cast<double>(keys); }

  const Attention& given;
  std::int64_t entries;
  std::int64_t queries;
  std::int64_t keys;
  MatrixStack query;
  MatrixStack key;
  MatrixStack value;
  std::vector<MatrixStack> masks;
  Tensor seeds;
  std::vector<Stretch> key_blocks;
};

/// One thread's scratch memory and loops, and the step that both passes share.
template <class T>
class Tiles {
 public:
  explicit Tiles(const AttentionProblem& problem);

  /// Room for `rows` rows of `length` elements, which lasts as long as this does.
  simd::PaddedRows<T> reserve(std::int64_t rows, std::int64_t length);
  /// Room for `rows` rows with an element for each key of a block.
  simd::PaddedRows<T> reserve_for_keys(std::int64_t rows);

  /// y = factor x
  void copy(const simd::Rows<T>& x, const simd::PaddedRows<T>& y, T factor = 1) const;
  /// y = a b, or y += a b
  void multiply(const simd::Rows<T>& a, const simd::PaddedRows<T>& b, const simd::PaddedRows<T>& y, bool add) const {
    products_.multiply(a, b.first, b.step, y, add);
  }

  void load_keys(std::int64_t entry, Stretch keys);
  /// The scores of some queries for the loaded keys, with the masks added. Causal attention leaves out the keys that
  /// none of them sees, and gives nothing if that is all of them.
  std::optional<simd::Tile<T>> scores(Stretch queries);
  /// The queries of those scores.
  simd::Rows<T> queries_of(const simd::Tile<T>& tile) const {
    return queries_.part(tile.queries, problem_.key.columns);
  }
  /// Applies dropout, if there is any, to a tile of the same queries and keys.
  void drop(const simd::Tile<T>& weights, Stretch queries) const;

  const simd::AttentionLoops<T> loops = std::get<simd::AttentionLoops<T>>(simd::attention_loops());
  const simd::RowLoops<T> row_loops = simd::row_loops_of<T>();

 private:
  const AttentionProblem& problem_;
  const simd::ProductLoops<T> products_ = std::get<simd::ProductLoops<T>>(simd::product_loops());
  std::vector<Scratch<T>> memory_;
  simd::PaddedRows<T> queries_;
  simd::PaddedRows<T> turned_keys_;  // times the scale
  simd::PaddedRows<T> scores_;
  std::vector<simd::Rows<T>> added_;  // the masks of floats, for one tile
  std::int64_t entry_ = 0;
  Stretch keys_;
};

/// Calls `worker.run(task)` for each task. Each thread has a `Worker(arguments...)` of its own.
template <class Worker, class... Arguments>
void run_workers(std::int64_t tasks, const Arguments&... arguments) {
  std::vector<std::optional<Worker>> workers(get_num_threads());
  parallel_for(tasks, static_cast<int>(workers.size()), [&](std::int64_t task, int thread) {
    std::optional<Worker>& worker = workers[thread];
    (worker ? *worker : worker.emplace(arguments...)).run(task);
  });
}

}  // namespace voxgrad::kernels
