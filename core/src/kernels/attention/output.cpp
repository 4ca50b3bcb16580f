// The forward pass. A softmax needs the largest of all a query's scores, which is not known until the last block of
// keys. So each query has a running one, and its sums so far shrink whenever that rises:
//
//   for each block of keys:   s = query key^T + masks
//                             shrink = e^(largest - max(largest, s)),   largest = max(largest, s)
//                             sum = shrink sum + sum(e^(s - largest)),   y = shrink y + e^(s - largest) value
//   and at the end:           y = y / sum
//
// No query needs another, so a task is some queries of one entry of the batch.
#include <algorithm>
#include <limits>

#include "kernels/attention/tiles.hpp"
#include "kernels/dispatch.hpp"
#include "layout.hpp"
#include "profile.hpp"

namespace voxgrad::kernels {
namespace {

// A task packs all the keys and values. This many queries repay that, and their sums still fit in L2.
constexpr std::int64_t queries_in_a_task = 384;

template <class T>
class OutputWorker {
 public:
  OutputWorker(const AttentionProblem& problem, const std::vector<Stretch>& shares, T* y, T* statistics)
      : problem_(problem),
        shares_(shares),
        y_(y),
        softmax_(reinterpret_cast<simd::RunningSoftmax<T>*>(statistics)),
        tiles_(problem),
        values_(tiles_.reserve(std::min(problem.keys, keys_in_a_block), problem.value.columns)),
        sums_(tiles_.reserve(shares[0].count, problem.value.columns)) {}

  void run(std::int64_t task) {
    const std::int64_t entry = task / std::ssize(shares_);
    const Stretch share = shares_.rbegin()[task % std::ssize(shares_)];  // the last has most to do, if it is causal
    const std::int64_t first_row = entry * problem_.queries + share.first;
    simd::RunningSoftmax<T>* const softmax = softmax_ + first_row;
    std::fill_n(softmax, share.count, simd::RunningSoftmax<T>{std::numeric_limits<T>::lowest(), 0});
    std::fill_n(sums_.first, share.count * sums_.step, T(0));

    for (const Stretch keys : problem_.key_blocks) {
      if (problem_.given.is_causal && keys.first >= share.end()) break;
      tiles_.load_keys(entry, keys);
      tiles_.copy(problem_.value.rows<T>(entry, keys), values_);
      for (std::int64_t r = 0; r < share.count; r += queries_in_a_tile) {
        const Stretch queries = {share.first + r, std::min(queries_in_a_tile, share.count - r)};
        const std::optional<simd::Tile<T>> tile = tiles_.scores(queries);
        if (!tile) continue;
        tiles_.loops.advance(*tile, softmax + r, sums_.from(r));
        tiles_.drop(*tile, queries);
        tiles_.multiply(tile->matrix(), values_, sums_.from(r), /*add=*/true);
      }
    }

    const std::int64_t length = problem_.value.columns;
    for (std::int64_t r = 0; r < share.count; ++r) {
      const T factor = softmax[r].sum == 0 ? 0 : 1 / softmax[r].sum;  // 0 if the query sees no key
      for (std::int64_t i = 0; i < length; ++i) y_[(first_row + r) * length + i] = sums_[r][i] * factor;
    }
  }

 private:
  const AttentionProblem& problem_;
  const std::vector<Stretch>& shares_;
  T* y_;
  simd::RunningSoftmax<T>* softmax_;
  Tiles<T> tiles_;
  simd::PaddedRows<T> values_;
  simd::PaddedRows<T> sums_;
};

}  // namespace

AttentionOutput attention_output(const Attention& attention) {
  const AttentionProblem problem(attention);
  const DType dtype = attention.query.dtype();
  AttentionOutput output = {.y = empty(problem.stack_of(problem.queries, problem.value.columns), dtype),
                            .statistics = empty(problem.stack_of(problem.queries, 2), dtype)};
  // Which queries share a task changes no bit, so tasks may be smaller where threads would otherwise be idle.
  const std::int64_t for_threads = problem.entries * problem.queries / (4 * get_num_threads());
  const std::vector<Stretch> shares =
      cut_evenly(problem.queries, std::clamp(for_threads, 2 * queries_in_a_tile, queries_in_a_task), queries_in_a_tile);
  with_float_type(dtype, [&]<class T>() {
    run_workers<OutputWorker<T>>(problem.entries * std::ssize(shares), problem, shares, elements_to_write<T>(output.y),
                                 elements_to_write<T>(output.statistics));
  });
  profile::note("tiles", 2 * problem.scores() * static_cast<double>(problem.key.columns + problem.value.columns));
  return output;
}

}  // namespace voxgrad::kernels
