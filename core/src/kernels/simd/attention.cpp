#include "attention.hpp"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/attention.cpp"
#include <hwy/foreach_target.h>

#include "activations-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace voxgrad::kernels::simd::HWY_NAMESPACE {
namespace {

// A mask has no padding, so the last vector of a row overlaps the one before it.
template <class T, class... Masks>
HWY_INLINE void add_rows(const Tile<T> scores, const Masks... masks) {
  const hn::ScalableTag<T> d;
  const std::int64_t last = scores.keys - lanes<T>;
  for (std::int64_t r = 0; r < scores.queries; ++r) {
    T* const row = scores.rows[r];
    const auto sum_at = [=](std::int64_t i) HWY_ATTR {
      return (hn::LoadU(d, row + i) + ... + hn::LoadU(d, masks.first + r * masks.row_step + i));
    };
    const Vector<T> ending = sum_at(last);
    for (std::int64_t i = 0; i < last; i += lanes<T>) hn::StoreU(sum_at(i), d, row + i);
    hn::StoreU(ending, d, row + last);
  }
}

// Masks come from further away than the cache, and two take little longer than one if they are read side by side.
template <class T>
HWY_FLATTEN void add(const Tile<T> scores, const Rows<T>* masks, std::int64_t count) {
  const auto is_whole = [&](std::int64_t k) { return k < count && masks[k].step == 1 && scores.keys >= lanes<T>; };
  for (std::int64_t k = 0; k < count; ++k) {
    const Rows<T> mask = masks[k];
    if (is_whole(k)) {
      is_whole(k + 1) ? add_rows(scores, mask, masks[++k]) : add_rows(scores, mask);
      continue;
    }
    for (std::int64_t r = 0; r < scores.queries; ++r) {
      for (std::int64_t i = 0; i < scores.keys; ++i) scores.rows[r][i] += mask.first[r * mask.row_step + i * mask.step];
    }
  }
}

// The compiler vectorises this loop.
template <class T>
void allow(const Tile<T> scores, const Rows<std::uint8_t> mask) {
  constexpr T hidden = -std::numeric_limits<T>::infinity();
  for (std::int64_t r = 0; r < scores.queries; ++r) {
    T* HWY_RESTRICT const row = scores.rows[r];
    const std::uint8_t* HWY_RESTRICT const allowed = mask.first + r * mask.row_step;
    if (mask.step == 0 && *allowed == 0) std::fill_n(row, scores.keys, hidden);
    if (mask.step == 0) continue;
    for (std::int64_t i = 0; i < scores.keys; ++i) row[i] = allowed[i] != 0 ? row[i] : hidden;
  }
}

template <class T>
void hide(const Tile<T> scores, std::int64_t visible, std::int64_t growth) {
  const hn::ScalableTag<T> d;
  const Vector<T> hidden = hn::Set(d, -std::numeric_limits<T>::infinity());
  for (std::int64_t r = 0; r < scores.queries; ++r) {
    T* const row = scores.rows[r];
    const std::int64_t first = std::clamp<std::int64_t>(visible + growth * r, 0, scores.keys);
    for (std::int64_t i = first - first % lanes<T>; i < scores.rows.width; i += lanes<T>) {
      hn::StoreU(hn::IfThenElse(hn::FirstN(d, HWY_MAX(first - i, 0)), hn::LoadU(d, row + i), hidden), d, row + i);
    }
  }
}

// Two loops over the queries let the processor overlap them, where one would wait for each largest score in turn.
template <class T>
HWY_FLATTEN void advance(const Tile<T> scores, RunningSoftmax<T>* softmax, const PaddedRows<T> y) {
  const hn::ScalableTag<T> d;
  const std::int64_t width = scores.rows.width;
  for (std::int64_t r = 0; r < scores.queries; ++r) {
    const T* const row = scores.rows[r];
    const Vector<T> before = hn::Set(d, softmax[r].largest);
    Vector<T> even = before;
    Vector<T> odd = hn::LoadU(d, row + width - lanes<T>);
    for (std::int64_t i = 0; i + lanes<T> < width; i += 2 * lanes<T>) {
      even = hn::Max(even, hn::LoadU(d, row + i));
      odd = hn::Max(odd, hn::LoadU(d, row + i + lanes<T>));
    }
    const Vector<T> largest = hn::MaxOfLanes(d, hn::Max(even, odd));
    const Vector<T> shrink = exp_of_negative(before - largest);
    softmax[r] = {hn::GetLane(largest), softmax[r].sum * hn::GetLane(shrink)};
    for (std::int64_t i = 0; i < y.width; i += lanes<T>) hn::StoreU(hn::LoadU(d, y[r] + i) * shrink, d, y[r] + i);
  }
  for (std::int64_t r = 0; r < scores.queries; ++r) {
    T* const row = scores.rows[r];
    const Vector<T> largest = hn::Set(d, softmax[r].largest);
    const auto row_of = [&](const Rows<T>& mask) { return r < mask.count ? mask.first + r * mask.row_step : row; };
    const std::array<const T*, 2> later = {row_of(scores.later[0]), row_of(scores.later[1])};
    Vector<T> sum = hn::Zero(d);
    for (std::int64_t i = 0; i < width; i += lanes<T>) {
      for (const T* const mask : later) __builtin_prefetch(mask + i, 0, 2);
      const Vector<T> power = exp_of_negative(hn::LoadU(d, row + i) - largest);
      hn::StoreU(power, d, row + i);
      sum += power;
    }
    softmax[r].sum += hn::GetLane(hn::SumOfLanes(d, sum));
  }
}

template <class T>
HWY_FLATTEN void differentiate(const Tile<T> scores, const RunningSoftmax<T>* softmax, const T* mean_dp,
                               const PaddedRows<T> dp) {
  const hn::ScalableTag<T> d;
  const std::int64_t width = scores.rows.width;
  for (std::int64_t r = 0; r < scores.queries; ++r) {
    T* const row = scores.rows[r];
    T* const dp_row = dp[r];
    const Vector<T> largest = hn::Set(d, softmax[r].largest);
    const Vector<T> share = hn::Set(d, softmax[r].sum == 0 ? 0 : 1 / softmax[r].sum);
    const Vector<T> mean = hn::Set(d, mean_dp[r]);
    for (std::int64_t i = 0; i < width; i += lanes<T>) {
      const Vector<T> p = exp_of_negative(hn::LoadU(d, row + i) - largest) * share;
      hn::StoreU(p, d, row + i);
      hn::StoreU(p * (hn::LoadU(d, dp_row + i) - mean), d, dp_row + i);
    }
  }
}

// The compiler vectorises this loop. Its hash is the finaliser of MurmurHash3, of a counter that starts at the seed.
template <class T>
void drop(const Tile<T> weights, const TileDropout dropout) {
  constexpr std::uint32_t golden_step = 0x9e3779b9;
  const auto threshold = static_cast<std::int32_t>(dropout.p * (1 << 30));
  const auto gain = static_cast<T>(dropout.p == 1 ? 0 : 1 / (1 - dropout.p));
  for (std::int64_t r = 0; r < weights.queries; ++r) {
    T* const row = weights.rows[r];
    auto counter = static_cast<std::uint32_t>(dropout.seeds[r] + dropout.first_key * golden_step);
    for (std::int64_t i = 0; i < weights.keys; ++i, counter += golden_step) {
      std::uint32_t bits = (counter ^ counter >> 16) * 0x85ebca6b;
      bits = (bits ^ bits >> 13) * 0xc2b2ae35;
      row[i] *= gain * static_cast<T>(static_cast<std::int32_t>(bits >> 2) >= threshold);
    }
  }
}

template <class T>
constexpr AttentionLoops<T> loops_of = {add<T>, allow<T>, hide<T>, advance<T>, differentiate<T>, drop<T>};

}  // namespace
}  // namespace voxgrad::kernels::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

VOXGRAD_EXPORT_LOOPS(AttentionLoops, attention_loops)
