#include "kernels/simd/grid_sample.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/grid_sample.cpp"
#include <hwy/foreach_target.h>

#include "vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace voxgrad::kernels::simd::HWY_NAMESPACE {
namespace {

template <class T>
void locate(const Sampling sampling, const T* coordinates, std::int64_t size, std::int64_t step, Neighbours<T>& found) {
  using V = Vector<T>;
  const hn::ScalableTag<T> d;
  const V zero = hn::Zero(d);
  const V one = hn::Set(d, 1);
  const V half = hn::Set(d, 0.5);
  const V last = hn::Set(d, static_cast<T>(size - 1));
  // The coordinates -1 and 1 lie at `low` and `low + span`, in voxels.
  const V low = sampling.align_corners ? zero : hn::Neg(half);
  const V span = sampling.align_corners ? last : last + one;

  for (std::int64_t i = 0; i < samples_per_block; i += lanes<T>) {
    const V coordinate = hn::LoadU(d, coordinates + i);
    V position = (coordinate + one) * half * span + low;
    V slope = half * span;
    if (sampling.outside == Sampling::Reflection && size > 1) {
      const V distance = hn::Abs(position - low);
      const V flips = hn::Floor(distance / span);
      const V rest = distance - flips * span;
      const auto is_even = hn::Floor(flips * half) == flips * half;
      slope = hn::IfThenElse(hn::Xor(is_even, position < low), slope, hn::Neg(slope));
      position = low + hn::IfThenElse(is_even, rest, span - rest);
    }
    if (sampling.outside != Sampling::Zeros) {
      slope = hn::IfThenElseZero(hn::And(position > zero, position < last), slope);
      position = minimum(maximum(position, zero), last);
    }
    if (sampling.nearest) {
      position = hn::Round(position);
      slope = zero;
    }
    const V before = hn::Floor(position);
    for (const int side : {0, 1}) {
      const V voxel = side == 0 ? before : before + one;
      const auto is_inside = hn::And(voxel >= zero, voxel <= last);
      const V weight = hn::IfThenElseZero(is_inside, side == 0 ? before + one - position : position - before);
      hn::StoreU(hn::IfThenElse(hn::IsNaN(position), position, weight), d, &found.weight[side][i]);
      hn::StoreU(hn::IfThenElseZero(is_inside, side == 0 ? hn::Neg(slope) : slope), d, &found.slope[side][i]);
      const hn::RebindToSigned<decltype(d)> whole;
      hn::StoreU(hn::ConvertTo(whole, hn::IfThenElseZero(is_inside, voxel)), whole, &found.offset[side][i]);
    }
  }
  for (auto& offsets : found.offset) {
    for (auto& offset : offsets) offset *= static_cast<typename Neighbours<T>::Offset>(step);
  }
}

// One vector of a block.
template <class T>
struct Lanes {
  using V = Vector<T>;
  static constexpr hn::ScalableTag<T> d = {};
  static constexpr hn::RebindToSigned<hn::ScalableTag<T>> whole = {};

  HWY_INLINE V weight(int axis, int side) const { return hn::LoadU(d, &cells[axis].weight[side][i]); }
  HWY_INLINE V slope(int axis, int side) const { return hn::LoadU(d, &cells[axis].slope[side][i]); }
  HWY_INLINE auto offset(int w, int h, int depth) const {
    return hn::LoadU(whole, &cells[0].offset[w][i]) + hn::LoadU(whole, &cells[1].offset[h][i]) +
           hn::LoadU(whole, &cells[2].offset[depth][i]);
  }
  HWY_INLINE V corner(const T* x, int w, int h, int depth) const { return hn::GatherIndex(d, x, offset(w, h, depth)); }

  const Cells<T>& cells;
  std::int64_t i;
};

template <class T>
void sample(const Cells<T>& cells, const T* x, T* y) {
  for (std::int64_t i = 0; i < samples_per_block; i += lanes<T>) {
    const Lanes<T> at = {cells, i};
    Vector<T> sum = hn::Zero(at.d);
    for (int corner = 0; corner < 8; ++corner) {
      const int w = corner % 2, h = corner / 2 % 2, depth = corner / 4;
      sum += weighted(at.weight(0, w) * at.weight(1, h) * at.weight(2, depth), at.corner(x, w, h, depth));
    }
    hn::StoreU(sum, at.d, y + i);
  }
}

// Two lanes may add to one voxel, so the additions themselves are made one by one. A corner that is out of range
// adds 0 to the first voxel in range, which is cheaper than a branch.
template <class T>
void scatter(const Cells<T>& cells, const T* dy, std::int64_t begin, std::int64_t end, T* dx) {
  using Offset = typename Neighbours<T>::Offset;
  const auto first = hn::Set(Lanes<T>::whole, static_cast<Offset>(begin));
  const auto past = hn::Set(Lanes<T>::whole, static_cast<Offset>(end));
  SampleRow<Offset> offsets;
  SampleRow<T> terms;
  for (int corner = 0; corner < 8; ++corner) {
    const int w = corner % 2, h = corner / 2 % 2, depth = corner / 4;
    for (std::int64_t i = 0; i < samples_per_block; i += lanes<T>) {
      const Lanes<T> at = {cells, i};
      const auto offset = at.offset(w, h, depth);
      const auto is_in_range = hn::AndNot(offset < first, offset < past);
      const Vector<T> term = weighted(at.weight(0, w) * at.weight(1, h) * at.weight(2, depth), hn::LoadU(at.d, dy + i));
      hn::StoreU(hn::IfThenElse(is_in_range, offset, first), at.whole, &offsets[i]);
      hn::StoreU(hn::IfThenElseZero(hn::RebindMask(at.d, is_in_range), term), at.d, &terms[i]);
    }
    for (std::int64_t i = 0; i < samples_per_block; ++i) dx[offsets[i]] += terms[i];
  }
}

// The derivative along one axis is the same sum, with that axis's slopes in the place of its weights.
template <class T>
void add_grid_grad(const Cells<T>& cells, const T* x, const T* dy, std::array<SampleRow<T>, 3>& dgrid) {
  using V = Vector<T>;
  for (std::int64_t i = 0; i < samples_per_block; i += lanes<T>) {
    const Lanes<T> at = {cells, i};
    V along_w = hn::Zero(at.d);
    V along_h = along_w;
    V along_d = along_w;
    for (int corner = 0; corner < 8; ++corner) {
      const int w = corner % 2, h = corner / 2 % 2, depth = corner / 4;
      const V value = at.corner(x, w, h, depth);
      along_w += weighted(at.slope(0, w) * at.weight(1, h) * at.weight(2, depth), value);
      along_h += weighted(at.weight(0, w) * at.slope(1, h) * at.weight(2, depth), value);
      along_d += weighted(at.weight(0, w) * at.weight(1, h) * at.slope(2, depth), value);
    }
    const V arriving = hn::LoadU(at.d, dy + i);
    hn::StoreU(hn::MulAdd(arriving, along_w, hn::LoadU(at.d, &dgrid[0][i])), at.d, &dgrid[0][i]);
    hn::StoreU(hn::MulAdd(arriving, along_h, hn::LoadU(at.d, &dgrid[1][i])), at.d, &dgrid[1][i]);
    hn::StoreU(hn::MulAdd(arriving, along_d, hn::LoadU(at.d, &dgrid[2][i])), at.d, &dgrid[2][i]);
  }
}

template <class T>
constexpr GridLoops<T> loops_of = {locate<T>, sample<T>, scatter<T>, add_grid_grad<T>};

}  // namespace
}  // namespace voxgrad::kernels::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

VOXGRAD_EXPORT_LOOPS(GridLoops, grid_loops)
