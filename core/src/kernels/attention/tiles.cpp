#include "kernels/attention/tiles.hpp"

#include <algorithm>
#include <limits>

#include "kernels/axis_split.hpp"
#include "kernels/copy.hpp"
#include "kernels/dispatch.hpp"
#include "layout.hpp"

namespace voxgrad::kernels {
namespace {

// A mask that is Bool or has the scores' dtype, and whose step from key to key is 1 or 0. If that takes a copy, what
// the mask repeats is copied only once.
Tensor readable_mask(const Tensor& mask, DType scores) {
  const DType dtype = mask.dtype() == DType::Bool ? DType::Bool : scores;
  const Tensor view = without_repeats(mask);
  const bool is_readable = mask.dtype() == dtype && mask.dim() > 0 && mask.strides().back() == 1;
  return is_readable ? view : dense_in(view, logical_order(mask.dim()), dtype);
}

Shape matrices_of(Shape batch, std::int64_t rows, std::int64_t columns) {
  batch.insert(batch.end(), {rows, columns});
  return batch;
}

}  // namespace

std::vector<Stretch> cut_evenly(std::int64_t total, std::int64_t most, std::int64_t unit) {
  const Partition units = Partition::at_most(divide_up(total, unit), most / unit);
  std::vector<Stretch> stretches(units.parts);
  for (std::int64_t i = 0; i < units.parts; ++i) {
    stretches[i] = {units.begin(i) * unit, std::min(units.end(i) * unit, total) - units.begin(i) * unit};
  }
  return stretches;
}

MatrixStack::MatrixStack(const Tensor& x, Shape entries, std::int64_t row_count, std::int64_t column_count)
    : tensor(broadcast_view("attention", x, matrices_of(entries, row_count, column_count))),
      batch(std::move(entries)),
      first(bytes_to_read(tensor)),
      columns(column_count),
      row_step(tensor.strides().end()[-2]),
      step(tensor.strides().back()) {}

std::int64_t MatrixStack::offset(std::int64_t entry) const {
  const Shape& strides = tensor.strides();
  std::int64_t sum = 0;
  for (std::int64_t axis = std::ssize(batch) - 1; axis >= 0; entry /= batch[axis--]) {
    sum += entry % batch[axis] * strides[axis];
  }
  return sum;
}

AttentionProblem::AttentionProblem(const Attention& attention)
    : given(attention),
      entries(count_elements(given.batch)),
      queries(given.query.size(-2)),
      keys(given.key.size(-2)),
      query(given.query, given.batch, queries, given.query.size(-1)),
      key(given.key, given.batch, keys, given.key.size(-1)),
      value(given.value, given.batch, keys, given.value.size(-1)),
      key_blocks(cut_evenly(keys, keys_in_a_block, 2 * simd::max_lanes)) {
  for (const Tensor& mask : given.masks) {
    masks.emplace_back(readable_mask(mask, given.query.dtype()), given.batch, queries, keys);
  }
  if (given.seeds.defined()) seeds = dense_in(given.seeds, logical_order(given.seeds.dim()), DType::Int32);
}

Shape AttentionProblem::stack_of(std::int64_t rows, std::int64_t columns) const {
  return matrices_of(given.batch, rows, columns);
}

template <class T>
Tiles<T>::Tiles(const AttentionProblem& problem)
    : problem_(problem),
      queries_(reserve(queries_in_a_tile, problem.query.columns)),
      turned_keys_(reserve_for_keys(problem.key.columns)),
      scores_(reserve_for_keys(queries_in_a_tile)) {}

template <class T>
simd::PaddedRows<T> Tiles<T>::reserve(std::int64_t rows, std::int64_t length) {
  const std::int64_t width = round_up(length, products_.lanes);
  // Rows that are an odd number of cache lines apart fall in all the sets of the cache, and not in a few.
  const std::int64_t step =
      width % (2 * simd::max_lanes) == 0 && width > 2 * simd::max_lanes ? width + simd::max_lanes : width;
  T* const first = memory_.emplace_back(allocate_scratch<T>(rows * step)).get();
  std::fill_n(first, rows * step, T(0));
  return {first, width, step};
}

template <class T>
simd::PaddedRows<T> Tiles<T>::reserve_for_keys(std::int64_t rows) {
  return reserve(rows, problem_.key_blocks.empty() ? 0 : simd::round_up_to_vectors(problem_.key_blocks[0].count));
}

template <class T>
void Tiles<T>::copy(const simd::Rows<T>& x, const simd::PaddedRows<T>& y, T factor) const {
  row_loops.copy(x, y.first, y.step);
  for (std::int64_t r = 0; r < x.count && factor != 1; ++r) {
    for (std::int64_t i = 0; i < x.length; ++i) y[r][i] *= factor;
  }
}

template <class T>
void Tiles<T>::load_keys(std::int64_t entry, Stretch keys) {
  entry_ = entry;
  keys_ = keys;
  copy(problem_.key.rows<T>(entry, keys).transposed(), turned_keys_, static_cast<T>(problem_.given.scale));
}

template <class T>
std::optional<simd::Tile<T>> Tiles<T>::scores(Stretch queries) {
  const bool is_causal = problem_.given.is_causal;
  const std::int64_t keys = is_causal ? std::min(keys_.count, queries.end() - keys_.first) : keys_.count;
  if (keys <= 0) return std::nullopt;
  simd::Tile<T> tile = {{scores_.first, round_up(keys, products_.lanes), scores_.step}, queries.count, keys};
  copy(problem_.query.rows<T>(entry_, queries), queries_);
  multiply(queries_of(tile), turned_keys_, tile.rows, /*add=*/false);
  added_.clear();
  for (const MatrixStack& mask : problem_.masks) {
    if (mask.tensor.dtype() == DType::Bool) {
      loops.allow(tile, mask.part<std::uint8_t>(entry_, queries, {keys_.first, keys}));
    } else {
      added_.push_back(mask.part<T>(entry_, queries, {keys_.first, keys}));
    }
  }
  for (std::size_t k = 0; k < std::min(added_.size(), tile.later.size()) && queries.end() < problem_.queries; ++k) {
    tile.later[k] = added_[k];
    tile.later[k].first += queries.count * added_[k].row_step;
    tile.later[k].count = std::min(queries.count, problem_.queries - queries.end());
  }
  loops.add(tile, added_.data(), std::ssize(added_));
  loops.hide(tile, is_causal ? queries.first + 1 - keys_.first : keys, is_causal ? 1 : 0);
  return tile;
}

template <class T>
void Tiles<T>::drop(const simd::Tile<T>& weights, Stretch queries) const {
  if (!problem_.seeds.defined()) return;
  const std::int32_t* const seeds = elements_of<std::int32_t>(problem_.seeds) + entry_ * problem_.queries;
  loops.drop(weights, {seeds + queries.first, keys_.first, problem_.given.dropout_p});
}

template class Tiles<float>;
template class Tiles<double>;

Tensor attention_dropout(const Attention& attention) {
  const AttentionProblem problem(attention);
  Tensor factors = ones(problem.stack_of(problem.queries, problem.keys), attention.query.dtype());
  with_float_type(factors.dtype(), [&]<class T>() {
    const simd::Tile<T> all = {{elements_to_write<T>(factors), problem.keys}, problem.seeds.numel(), problem.keys};
    std::get<simd::AttentionLoops<T>>(simd::attention_loops())
        .drop(all, {elements_of<std::int32_t>(problem.seeds), 0, attention.dropout_p});
  });
  return factors;
}

}  // namespace voxgrad::kernels
