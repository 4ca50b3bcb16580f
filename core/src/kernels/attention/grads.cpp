// The backward pass. With p the weights, which each tile works out again from its scores s:
//
//   dp = dy value^T      ds = p (dp - mean_dp)
//   dvalue = p^T dy      dquery = scale ds key      dkey = scale ds^T query
//
// A mask's gradient is ds. `mean_dp` is a query's sum of p dp over all the keys, which equals its sum of dy y.
//
// A task owns some blocks of keys, and so their gradients. Those of the queries and of a mask get terms from several
// tasks, which each add to a copy of their own. How many copies there are depends on the shapes alone.
#include <algorithm>
#include <numeric>

#include "kernels/attention/tiles.hpp"
#include "kernels/copy.hpp"
#include "kernels/dispatch.hpp"
#include "kernels/map.hpp"
#include "layout.hpp"
#include "profile.hpp"

namespace voxgrad::kernels {
namespace {

// The work is cut into at least this many tasks, if it can be. More would take more copies.
constexpr std::int64_t fewest_gradient_tasks = 16;

Shape with_copies(std::int64_t copies, Shape shape) {
  shape.insert(shape.begin(), copies);
  return shape;
}

Tensor add_copies(const Tensor& copies, const Shape& shape) {
  return sum_to(copies.size(0) == 1 ? copies.select(0, 0) : copies, shape);
}

// Entries that share a matrix of the trained mask make a group, and without such a mask each entry does. A task takes
// one of the `crews` into which a group is cut, and every `key_shares`-th block of keys.
struct GradientPlan {
  GradientPlan(const AttentionProblem& problem, const Tensor& mask) : order(problem.entries), groups(problem.entries) {
    std::iota(order.begin(), order.end(), 0);
    if (mask.defined()) {
      const Tensor like_dmask = as_strided(mask, mask.shape(), dense_strides(mask.shape(), logical_order(mask.dim())));
      mask_steps.emplace(like_dmask, problem.given.batch, problem.queries, problem.keys);
      std::ranges::stable_sort(order, {}, [&](std::int64_t entry) { return mask_steps->offset(entry); });
      groups = mask.numel() / (problem.keys * (mask.dim() > 1 ? mask.size(-2) : 1));
    }
    key_shares = std::min<std::int64_t>(std::ssize(problem.key_blocks), divide_up(fewest_gradient_tasks, groups));
    const std::int64_t in_a_group = problem.entries / groups;
    crews = {in_a_group, std::min(in_a_group, divide_up(fewest_gradient_tasks, groups * key_shares))};
  }

  std::int64_t tasks() const { return groups * crews.parts * key_shares; }

  Shape order;  // the entries, group by group
  std::int64_t groups;
  std::int64_t key_shares;
  Partition crews;
  std::optional<MatrixStack> mask_steps;  // only its strides count: those of the mask's gradient
};

template <class T>
struct GradientBuffers {
  MatrixStack dy;
  const simd::RunningSoftmax<T>* softmax;
  const T* mean_dp;
  T* dquery;  // a copy for each share of the keys
  T* dkey;
  T* dvalue;
  T* dmask;  // a copy for each crew, or null
  std::int64_t mask_elements;
};

template <class T>
class GradientWorker {
 public:
  GradientWorker(const AttentionProblem& problem, const GradientPlan& plan, const GradientBuffers<T>& buffers)
      : problem_(problem), plan_(plan), buffers_(buffers), tiles_(problem) {}

  void run(std::int64_t task) {
    const std::int64_t share = task % plan_.key_shares;
    const std::int64_t crew = task / plan_.key_shares % plan_.crews.parts;
    const std::int64_t group = task / plan_.key_shares / plan_.crews.parts;
    for (std::int64_t i = plan_.crews.begin(crew); i < plan_.crews.end(crew); ++i) {
      const std::int64_t entry = plan_.order[group * plan_.crews.total + i];
      T* const dquery = buffers_.dquery + (share * problem_.entries + entry) * problem_.queries * features_;
      std::fill_n(dquery, problem_.queries * features_, T(0));
      T* const dmask =
          plan_.mask_steps ? buffers_.dmask + crew * buffers_.mask_elements + plan_.mask_steps->offset(entry) : nullptr;
      for (std::int64_t block = share; block < std::ssize(problem_.key_blocks); block += plan_.key_shares) {
        run_block(entry, problem_.key_blocks[block], dquery, dmask);
      }
    }
  }

 private:
  void run_block(std::int64_t entry, Stretch keys, T* dquery, T* dmask) {
    const auto scale = static_cast<T>(problem_.given.scale);
    tiles_.load_keys(entry, keys);
    tiles_.copy(problem_.key.rows<T>(entry, keys), keys_, scale);
    tiles_.copy(problem_.value.rows<T>(entry, keys).transposed(), turned_values_);
    std::fill_n(turned_dkey_.first, features_ * turned_dkey_.step, T(0));
    std::fill_n(turned_dvalue_.first, outputs_ * turned_dvalue_.step, T(0));

    for (std::int64_t first = 0; first < problem_.queries; first += queries_in_a_tile) {
      const Stretch queries = {first, std::min(queries_in_a_tile, problem_.queries - first)};
      const std::optional<simd::Tile<T>> p = tiles_.scores(queries);
      if (!p) continue;
      const auto as_wide = [&](const simd::PaddedRows<T>& x) {
        return simd::PaddedRows<T>{x.first, p->rows.width, x.step};
      };
      const simd::Tile<T> ds = {as_wide(ds_), p->queries, p->keys};
      const std::int64_t row = entry * problem_.queries + first;
      const simd::Rows<T> dy = dy_.part(queries.count, outputs_);
      tiles_.copy(buffers_.dy.template rows<T>(entry, queries), dy_);

      tiles_.multiply(dy, turned_values_, ds.rows, /*add=*/false);
      tiles_.drop(ds, queries);
      tiles_.loops.differentiate(*p, buffers_.softmax + row, buffers_.mean_dp + row, ds.rows);
      tiles_.drop(*p, queries);
      tiles_.multiply(dy.transposed(), p->rows, as_wide(turned_dvalue_), /*add=*/true);
      tiles_.multiply(tiles_.queries_of(ds).transposed(), ds.rows, as_wide(turned_dkey_), /*add=*/true);
      tiles_.multiply(ds.matrix(), keys_, dquery_, /*add=*/false);
      tiles_.row_loops.fold_into(Fold::Sum, dquery_.part(queries.count, features_), dquery + first * features_,
                                 features_);
      if (!plan_.mask_steps) continue;
      const std::int64_t step = plan_.mask_steps->row_step;
      tiles_.row_loops.fold_into(Fold::Sum, ds.matrix(), dmask + first * step + keys.first, step);
    }

    const std::int64_t row = entry * problem_.keys + keys.first;
    tiles_.copy(turned_dkey_.part(features_, keys.count).transposed(), {buffers_.dkey + row * features_, features_},
                scale);
    tiles_.copy(turned_dvalue_.part(outputs_, keys.count).transposed(), {buffers_.dvalue + row * outputs_, outputs_});
  }

  const AttentionProblem& problem_;
  const GradientPlan& plan_;
  const GradientBuffers<T>& buffers_;
  Tiles<T> tiles_;
  std::int64_t features_ = problem_.key.columns;                                        // E
  std::int64_t outputs_ = problem_.value.columns;                                       // V
  simd::PaddedRows<T> keys_ = tiles_.reserve(problem_.key_blocks[0].count, features_);  // times the scale
  simd::PaddedRows<T> turned_values_ = tiles_.reserve_for_keys(outputs_);
  simd::PaddedRows<T> turned_dkey_ = tiles_.reserve_for_keys(features_);
  simd::PaddedRows<T> turned_dvalue_ = tiles_.reserve_for_keys(outputs_);
  simd::PaddedRows<T> ds_ = tiles_.reserve_for_keys(queries_in_a_tile);  // dp at first
  simd::PaddedRows<T> dy_ = tiles_.reserve(queries_in_a_tile, outputs_);
  simd::PaddedRows<T> dquery_ = tiles_.reserve(queries_in_a_tile, features_);
};

}  // namespace

AttentionGrads attention_grads(const Attention& attention, const AttentionOutput& output, const Tensor& dy,
                               std::optional<std::size_t> trained_mask) {
  const AttentionProblem problem(attention);
  const DType dtype = attention.query.dtype();
  const Tensor mask = trained_mask ? attention.masks[*trained_mask] : Tensor();
  const auto no_gradient = [&](const Tensor& x) { return x.defined() ? zeros(x.shape(), dtype) : x; };
  if (problem.scores() == 0) {
    return {no_gradient(attention.query), no_gradient(attention.key), no_gradient(attention.value), no_gradient(mask)};
  }
  // Adding one number to all of a query's scores changes no weight.
  const bool mask_matters = mask.defined() && mask.dim() > 0 && mask.size(-1) > 1;
  const GradientPlan plan(problem, mask_matters ? mask : Tensor());

  const auto contiguous = [&](const Tensor& x) { return dense_in(x, logical_order(x.dim()), dtype); };
  const Tensor statistics = contiguous(output.statistics);
  const Tensor mean_dp =
      contiguous(sum_to(map(Formula::Multiply, dtype, {dy, output.y}), problem.stack_of(problem.queries, 1)));
  const Tensor dquery = empty(with_copies(plan.key_shares, problem.query.tensor.shape()), dtype);
  const Tensor dkey = empty(problem.key.tensor.shape(), dtype);
  const Tensor dvalue = empty(problem.value.tensor.shape(), dtype);
  const Tensor dmask = mask_matters ? zeros(with_copies(plan.crews.parts, mask.shape()), dtype) : Tensor();
  with_float_type(dtype, [&]<class T>() {
    const GradientBuffers<T> buffers = {
        .dy = {dy, attention.batch, problem.queries, problem.value.columns},
        .softmax = reinterpret_cast<const simd::RunningSoftmax<T>*>(elements_of<T>(statistics)),
        .mean_dp = elements_of<T>(mean_dp),
        .dquery = elements_to_write<T>(dquery),
        .dkey = elements_to_write<T>(dkey),
        .dvalue = elements_to_write<T>(dvalue),
        .dmask = mask_matters ? elements_to_write<T>(dmask) : nullptr,
        .mask_elements = mask_matters ? mask.numel() : 0};
    run_workers<GradientWorker<T>>(plan.tasks(), problem, plan, buffers);
  });
  profile::note("tiles",
                2 * problem.scores() * static_cast<double>(3 * problem.key.columns + 2 * problem.value.columns));
  return {.dquery = add_copies(dquery, attention.query.shape()),
          .dkey = sum_to(dkey, attention.key.shape()),
          .dvalue = sum_to(dvalue, attention.value.shape()),
          .dmask = mask_matters ? add_copies(dmask, mask.shape()) : no_gradient(mask)};
}

}  // namespace voxgrad::kernels
