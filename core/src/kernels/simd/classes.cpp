#include "classes.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/classes.cpp"
#include <hwy/foreach_target.h>

#include "vectors-inl.hpp"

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

  // Takes the largest class from every class in x, so that no power overflows, and leaves softmax(x) in `other`.
  // Returns the sum of the powers: log p = x - log(that).
  HWY_INLINE V softmax() const {
    V largest = x(0);
    for (std::int64_t c = 1; c < block.classes; ++c) largest = hn::Max(largest, x(c));
    V sum = hn::Zero(d);
    for (std::int64_t c = 0; c < block.classes; ++c) {
      const V shifted = x(c) - largest;
      const V power = exp(shifted);
      set_x(c, shifted);
      set_other(c, power);
      sum += power;
    }
    const V scale = hn::Set(d, 1) / sum;
    for (std::int64_t c = 0; c < block.classes; ++c) set_other(c, other(c) * scale);
    return sum;
  }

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

template <class T>
void split(const T* interleaved, const ClassBlock<T> block, T* planes) {
  const hn::ScalableTag<T> d;
  const std::int64_t classes = block.classes;
  std::int64_t i = 0;
  for (; classes >= 2 && classes <= 4 && i + lanes<T> <= block.voxels; i += lanes<T>) {
    Vector<T> v[4] = {hn::Zero(d), hn::Zero(d), hn::Zero(d), hn::Zero(d)};
    if (classes == 2) hn::LoadInterleaved2(d, interleaved + 2 * i, v[0], v[1]);
    if (classes == 3) hn::LoadInterleaved3(d, interleaved + 3 * i, v[0], v[1], v[2]);
    if (classes == 4) hn::LoadInterleaved4(d, interleaved + 4 * i, v[0], v[1], v[2], v[3]);
    for (std::int64_t c = 0; c < 4 && c < classes; ++c) hn::StoreU(v[c], d, planes + c * block.pitch + i);
  }
  for (std::int64_t c = 0; c < classes; ++c) {
    for (std::int64_t j = i; j < block.voxels; ++j) planes[c * block.pitch + j] = interleaved[j * classes + c];
  }
}

template <class T>
void merge(const ClassBlock<T> block, T* interleaved) {
  const hn::ScalableTag<T> d;
  const std::int64_t classes = block.classes;
  std::int64_t i = 0;
  for (; classes >= 2 && classes <= 4 && i + lanes<T> <= block.voxels; i += lanes<T>) {
    const Voxels<T> at = {block, i};
    if (classes == 2) hn::StoreInterleaved2(at.x(0), at.x(1), d, interleaved + 2 * i);
    if (classes == 3) hn::StoreInterleaved3(at.x(0), at.x(1), at.x(2), d, interleaved + 3 * i);
    if (classes == 4) hn::StoreInterleaved4(at.x(0), at.x(1), at.x(2), at.x(3), d, interleaved + 4 * i);
  }
  for (; i < block.voxels; ++i) {
    for (std::int64_t c = 0; c < classes; ++c) interleaved[i * classes + c] = block.x[c * block.pitch + i];
  }
}

template <class T>
HWY_FLATTEN void softmax(const ClassBlock<T> block, bool take_log) {
  for_each_voxels(block, [&](const Voxels<T> at) HWY_ATTR {
    const Vector<T> sum = at.softmax();
    const Vector<T> log_sum = take_log ? log(sum) : sum;
    for (std::int64_t c = 0; c < block.classes; ++c) at.set_x(c, take_log ? at.x(c) - log_sum : at.other(c));
  });
}

// softmax: dx = y (dy - sum(y dy)).  log_softmax: dx = dy - e^y sum(dy).
template <class T>
HWY_FLATTEN void softmax_grad(const ClassBlock<T> block, bool took_log) {
  for_each_voxels(block, [&](const Voxels<T> at) HWY_ATTR {
    Vector<T> sum = hn::Zero(at.d);
    for (std::int64_t c = 0; c < block.classes; ++c) sum += took_log ? at.other(c) : at.other(c) * at.x(c);
    for (std::int64_t c = 0; c < block.classes; ++c) {
      at.set_x(c, took_log ? at.other(c) - exp(at.x(c)) * sum : at.x(c) * (at.other(c) - sum));
    }
  });
}

// What each voxel's label picks out, once `softmax` has run if it is going to.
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
  for_each_voxels(block, [&](const Voxels<T> at) HWY_ATTR {
    const V log_sum = entropy.from_logits ? log(at.softmax()) : hn::Zero(d);
    const Picked<T> label(at, entropy);
    V term = hn::Set(d, 1 - entropy.smoothing) * label.weight * (log_sum - label.x);
    if (entropy.gamma != 0) term *= label.focus(entropy.gamma);
    for (std::int64_t c = 0; entropy.smoothing != 0 && c < block.classes; ++c) {
      term += hn::Set(d, entropy.smoothing * entropy.weight[c] / T(block.classes)) * (log_sum - at.x(c));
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

  for_each_voxels(block, [&](const Voxels<T> at) HWY_ATTR {
    const V sum = entropy.from_logits ? at.softmax() : hn::Zero(d);
    const Picked<T> label(at, entropy);
    V label_pull = hn::Set(d, 1 - entropy.smoothing) * label.weight;
    if (entropy.gamma != 0) {
      const V through_focus = hn::Set(d, entropy.gamma) * label.p * (log(sum) - label.x) / label.miss();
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
  for_each_voxels(block, [&](const Voxels<T> at) HWY_ATTR { at.softmax(); });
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
  for_each_voxels(block, [&](const Voxels<T> at) HWY_ATTR {
    at.softmax();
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

ForFloats<ClassLoops> loops() { return {loops_of<float>, loops_of<double>}; }

}  // namespace
}  // namespace voxgrad::kernels::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxgrad::kernels::simd {
HWY_EXPORT(loops);
ForFloats<ClassLoops> class_loops() { return HWY_DYNAMIC_DISPATCH(loops)(); }
}  // namespace voxgrad::kernels::simd
#endif
