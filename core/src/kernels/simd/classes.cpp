#include "classes.hpp"

#include <algorithm>
#include <array>

#include "rows.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/classes.cpp"
#include <hwy/foreach_target.h>

#include "activations-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace voxgrad::kernels::simd::HWY_NAMESPACE {
namespace {

// One vector of a block's voxels.
template <class T>
struct Voxels {
  using V = Vector<T>;
  static constexpr hn::ScalableTag<T> d = {};

  HWY_INLINE V x(std::int64_t c) const { return hn::LoadU(d, block.x + c * block.pitch + i); }
  HWY_INLINE V other(std::int64_t c) const { return hn::LoadU(d, block.other + c * block.pitch + i); }
  HWY_INLINE void set_x(std::int64_t c, V value) const { hn::StoreU(value, d, block.x + c * block.pitch + i); }
  HWY_INLINE void set_other(std::int64_t c, V value) const { hn::StoreU(value, d, block.other + c * block.pitch + i); }

  HWY_INLINE auto is_labelled(T label) const { return hn::LoadU(d, block.labels + i) == hn::Set(d, label); }
  // `value` where the label is c, and 0 elsewhere.
  HWY_INLINE V if_label(std::int64_t c, V value) const { return hn::IfThenElseZero(is_labelled(T(c)), value); }
  // `value` at voxels that are in the block and not ignored, and 0 elsewhere.
  HWY_INLINE V if_counted(V value) const {
    return hn::IfThenElseZero(
        hn::AndNot(is_labelled(block.ignored), hn::FirstN(d, HWY_MIN(block.voxels - i, lanes<T>))), value);
  }

  // The sum that `find_softmax` divided by: log p = x - log(that).
  HWY_INLINE V sum_of_powers() const { return other(block.classes); }

  const ClassBlock<T>& block;
  std::int64_t i;
};

template <class T, class Body>
HWY_INLINE void for_each_voxels(const ClassBlock<T>& block, const Body& body) {
  for (std::int64_t i = 0; i < block.voxels; i += lanes<T>) body(Voxels<T>{block, i});
}

template <class V>
HWY_INLINE double sum_of_lanes(V v) {
  return hn::GetLane(hn::SumOfLanes(hn::DFromV<V>(), v));
}

// Takes each voxel's largest class from all of them in x, so that no power overflows, and leaves softmax(x) in `other`.
// Three short loops let the processor overlap many voxels, where one long one would wait on each power in turn.
template <class T>
HWY_NOINLINE HWY_FLATTEN void find_softmax(const ClassBlock<T> block) {
  const hn::ScalableTag<T> d;
  for_each_voxels(block, [&](const Voxels<T> at) HWY_ATTR {
    Vector<T> largest = at.x(0);
    for (std::int64_t c = 1; c < block.classes; ++c) largest = hn::Max(largest, at.x(c));
    for (std::int64_t c = 0; c < block.classes; ++c) {
      // A logit of +infinity takes all of the probability, where the subtraction would give NaN.
      at.set_x(c, hn::IfThenZeroElse(at.x(c) == hn::Set(d, std::numeric_limits<T>::infinity()), at.x(c) - largest));
    }
  });
  for (std::int64_t c = 0; c < block.classes; ++c) {
    for_each_voxels(block, [&](const Voxels<T> at) HWY_ATTR { at.set_other(c, exp_of_negative(at.x(c))); });
  }
  for_each_voxels(block, [&](const Voxels<T> at) HWY_ATTR {
    Vector<T> sum = hn::Zero(d);
    for (std::int64_t c = 0; c < block.classes; ++c) sum += at.other(c);
    const Vector<T> scale = hn::Set(d, 1) / sum;
    for (std::int64_t c = 0; c < block.classes; ++c) at.set_other(c, at.other(c) * scale);
    at.set_other(block.classes, sum);
  });
}

// The same, and turns x into log p.
template <class T>
HWY_NOINLINE HWY_FLATTEN void find_log_softmax(const ClassBlock<T> block) {
  find_softmax(block);
  for_each_voxels(block, [&](const Voxels<T> at) HWY_ATTR {
    const Vector<T> log_sum = log(at.sum_of_powers());
    for (std::int64_t c = 0; c < block.classes; ++c) at.set_x(c, at.x(c) - log_sum);
  });
}

// y[column * y_step + row] = x[row * x_step + column]
template <class T>
void transpose(const T* x, std::int64_t x_step, std::int64_t rows, std::int64_t columns, T* y, std::int64_t y_step) {
  row_loops_of<T>().copy({x, columns, rows, 1, x_step}, y, y_step);
}

template <class T>
void split(const T* interleaved, const ClassBlock<T> block, T* planes) {
  const hn::ScalableTag<T> d;
  const std::int64_t classes = block.classes;
  std::int64_t i = 0;
  for (; (classes == 2 || classes == 3) && i + lanes<T> <= block.voxels; i += lanes<T>) {
    Vector<T> first;
    Vector<T> second;
    if (classes == 2) {
      hn::LoadInterleaved2(d, interleaved + 2 * i, first, second);
    } else {
      Vector<T> third;
      hn::LoadInterleaved3(d, interleaved + 3 * i, first, second, third);
      hn::StoreU(third, d, planes + 2 * block.pitch + i);
    }
    hn::StoreU(first, d, planes + i);
    hn::StoreU(second, d, planes + block.pitch + i);
  }
  transpose(interleaved + i * classes, classes, block.voxels - i, classes, planes + i, block.pitch);
}

template <class T>
void merge(const ClassBlock<T> block, T* interleaved) {
  const hn::ScalableTag<T> d;
  const std::int64_t classes = block.classes;
  std::int64_t i = 0;
  for (; (classes == 2 || classes == 3) && i + lanes<T> <= block.voxels; i += lanes<T>) {
    const Voxels<T> at = {block, i};
    if (classes == 2) hn::StoreInterleaved2(at.x(0), at.x(1), d, interleaved + 2 * i);
    if (classes == 3) hn::StoreInterleaved3(at.x(0), at.x(1), at.x(2), d, interleaved + 3 * i);
  }
  transpose(block.x + i, block.pitch, classes, block.voxels - i, interleaved + i * classes, classes);
}

template <class T>
void softmax(const ClassBlock<T> block, bool take_log) {
  if (take_log) return find_log_softmax(block);
  find_softmax(block);
  std::copy_n(block.other, block.classes * block.pitch, block.x);
}

// softmax: dx = y (dy - sum(y dy)).  log_softmax: dx = dy - e^y sum(dy).
template <class T>
HWY_FLATTEN void softmax_grad(const ClassBlock<T> block, bool took_log) {
  for_each_voxels(block, [&](const Voxels<T> at) HWY_ATTR {
    Vector<T> sum = hn::Zero(at.d);
    for (std::int64_t c = 0; c < block.classes; ++c) sum += took_log ? at.other(c) : at.other(c) * at.x(c);
    for (std::int64_t c = 0; c < block.classes; ++c) {
      at.set_x(c, took_log ? at.other(c) - exp_of_negative(at.x(c)) * sum : at.x(c) * (at.other(c) - sum));
    }
  });
}

// What each voxel's label picks out, from x and from `other`.
template <class T>
struct Picked {
  HWY_INLINE Picked(const Voxels<T>& at, const Entropy<T>& entropy)
      : x(hn::Zero(at.d)), p(hn::Zero(at.d)), weight(hn::Zero(at.d)) {
    for (std::int64_t c = 0; c < at.block.classes; ++c) {
      x += at.if_label(c, at.x(c));
      p += at.if_label(c, at.other(c));
      weight += at.if_label(c, hn::Set(at.d, entropy.weight[c]));
    }
  }

  HWY_INLINE Vector<T> miss() const { return hn::Max(splat(p, 1) - p, splat(p, 0)); }
  // (1 - p)^gamma
  HWY_INLINE Vector<T> focus(T gamma) const { return exp(splat(p, gamma) * log(miss())); }

  Vector<T> x;
  Vector<T> p;
  Vector<T> weight;
};

template <class T>
HWY_FLATTEN void entropy_terms(const ClassBlock<T> block, const Entropy<T> entropy, T* terms, double* sums) {
  using V = Vector<T>;
  const hn::ScalableTag<T> d;
  V term_sum = hn::Zero(d);
  V weight_sum = hn::Zero(d);
  if (entropy.from_logits) find_log_softmax(block);
  for_each_voxels(block, [&](const Voxels<T> at) HWY_ATTR {
    const Picked<T> label(at, entropy);
    V term = weighted(hn::Set(d, 1 - entropy.smoothing) * label.weight, hn::Zero(d) - label.x);
    if (entropy.gamma != 0) term *= label.focus(entropy.gamma);
    for (std::int64_t c = 0; entropy.smoothing != 0 && c < block.classes; ++c) {
      term -= weighted(hn::Set(d, entropy.smoothing * entropy.weight[c] / T(block.classes)), at.x(c));
    }
    term = at.if_counted(term);
    hn::StoreU(term, d, terms + at.i);
    term_sum += term;
    weight_sum += at.if_counted(label.weight);
  });
  sums[0] += sum_of_lanes(term_sum);
  sums[1] += sum_of_lanes(weight_sum);
}

// If pull[c] is minus the gradient of log p[c], then that of logit c is p[c] sum(pull) - pull[c].
template <class T>
HWY_FLATTEN void entropy_grad(const ClassBlock<T> block, const Entropy<T> entropy, const T* dterms) {
  using V = Vector<T>;
  const hn::ScalableTag<T> d;
  const T spread = entropy.smoothing / T(block.classes);
  T all_weights = 0;
  for (std::int64_t c = 0; c < block.classes; ++c) all_weights += entropy.weight[c];

  if (entropy.from_logits) find_softmax(block);
  for_each_voxels(block, [&](const Voxels<T> at) HWY_ATTR {
    const Picked<T> label(at, entropy);
    V label_pull = hn::Set(d, 1 - entropy.smoothing) * label.weight;
    if (entropy.gamma != 0) {
      const V through_focus =
          weighted(hn::Set(d, entropy.gamma) * label.p, log(at.sum_of_powers()) - label.x) / label.miss();
      const V factor = label.focus(entropy.gamma) * (hn::Set(d, 1) + through_focus);
      label_pull *= hn::IfThenZeroElse(label.miss() == hn::Zero(d), factor);
    }
    const V all_pull = label_pull + hn::Set(d, spread * all_weights);
    const V dterm = hn::LoadU(d, dterms + at.i);
    for (std::int64_t c = 0; c < block.classes; ++c) {
      const V pull = at.if_label(c, label_pull) + hn::Set(d, spread * entropy.weight[c]);
      at.set_x(c, at.if_counted(dterm * (entropy.from_logits ? at.other(c) * all_pull - pull : hn::Neg(pull))));
    }
  });
}

template <class T>
HWY_FLATTEN void dice_sums(const ClassBlock<T> block, double* sums) {
  const hn::ScalableTag<T> d;
  find_softmax(block);
  for (std::int64_t c = 0; c < block.classes; ++c) {
    Vector<T> overlap = hn::Zero(d);
    Vector<T> total = hn::Zero(d);
    for_each_voxels(block, [&](const Voxels<T> at) HWY_ATTR {
      overlap += at.if_counted(at.if_label(c, at.other(c)));
      total += at.if_counted(at.other(c) + at.if_label(c, hn::Set(d, 1)));
    });
    sums[2 * c] += sum_of_lanes(overlap);
    sums[2 * c + 1] += sum_of_lanes(total);
  }
}

// dp[c] = truth[c] doverlap[c] + dtotal[c], and then back through the softmax.
template <class T>
HWY_FLATTEN void dice_grad(const ClassBlock<T> block, const T* dsums) {
  const hn::ScalableTag<T> d;
  find_softmax(block);
  for_each_voxels(block, [&](const Voxels<T> at) HWY_ATTR {
    Vector<T> expected = hn::Zero(d);
    for (std::int64_t c = 0; c < block.classes; ++c) {
      at.set_x(c, at.if_label(c, hn::Set(d, dsums[2 * c])) + hn::Set(d, dsums[2 * c + 1]));
      expected += at.other(c) * at.x(c);
    }
    for (std::int64_t c = 0; c < block.classes; ++c) at.set_x(c, at.if_counted(at.other(c) * (at.x(c) - expected)));
  });
}

template <class T>
constexpr ClassLoops<T> loops_of = {split<T>,         merge<T>,        softmax<T>,   softmax_grad<T>,
                                    entropy_terms<T>, entropy_grad<T>, dice_sums<T>, dice_grad<T>};

}  // namespace
}  // namespace voxgrad::kernels::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

VOXGRAD_EXPORT_LOOPS(ClassLoops, class_loops)
