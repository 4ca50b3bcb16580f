// What attention does to a tile of scores, between its matrix products. ../attention/tiles.hpp has the drawing.
#pragma once
#include <array>
#include <cstdint>

#include "for_floats.hpp"
#include "products.hpp"

namespace voxgrad::kernels::simd {

/// A row for each of a few queries, and in it an element for each of a few keys.
template <class T>
struct Tile {
  PaddedRows<T> rows = {};
  std::int64_t queries = 0;
  std::int64_t keys = 0;
  /// What is worth prefetching while this tile is worked on: the first masks of the next one.
  std::array<Rows<T>, 2> later = {};

  Rows<T> matrix() const { return rows.part(queries, keys); }
};

/// One query's softmax, over the keys so far: the weight of a score s is e^(s - largest) / sum.
template <class T>
struct RunningSoftmax {
  T largest;
  T sum;
};

/// Which weights are dropped depends only on the query's seed and the key's number, so that any pass can tell.
struct TileDropout {
  const std::int32_t* seeds = nullptr;  ///< one for each query
  std::int64_t first_key = 0;
  double p = 0;
};

template <class T>
struct AttentionLoops {
  /// Adds masks of floats, or hides the scores where one of bools is false. A mask's step is 1 or 0.
  void (*add)(Tile<T> scores, const Rows<T>* masks, std::int64_t count);
  void (*allow)(Tile<T> scores, Rows<std::uint8_t> mask);
  /// Sets the scores to -infinity from key `visible + growth * r` of row r on, to the end of the padding.
  void (*hide)(Tile<T> scores, std::int64_t visible, std::int64_t growth);
  /// Takes the scores into each query's softmax, and turns them into e^(s - largest). Where `largest` rises, the
  /// query's row of y shrinks to match.
  void (*advance)(Tile<T> scores, RunningSoftmax<T>* softmax, PaddedRows<T> y);
  /// Turns scores into weights p, given the finished softmax, and dp into ds = p (dp - mean_dp).
  void (*differentiate)(Tile<T> scores, const RunningSoftmax<T>* softmax, const T* mean_dp, PaddedRows<T> dp);
  /// Multiplies each element by 0 or by 1 / (1 - p).
  void (*drop)(Tile<T> weights, TileDropout dropout);
};

ForFloats<AttentionLoops> attention_loops();

}  // namespace voxgrad::kernels::simd
