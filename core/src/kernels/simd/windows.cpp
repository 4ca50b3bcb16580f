#include "windows.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/windows.cpp"
#include <hwy/foreach_target.h>

#include "vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace voxgrad::kernels::simd::HWY_NAMESPACE {
namespace {

template <class D>
using Whole = hn::RebindToSigned<D>;

// A vector of channels of one output voxel. Its lanes share their taps.
template <class D>
struct ChannelLanes {
  using T = hn::TFromD<D>;
  static constexpr D d = {};

  HWY_INLINE std::int64_t taps() const { return std::ssize(columns); }
  HWY_INLINE auto output_column() const { return hn::Set(Whole<D>(), static_cast<Winner<T>>(w)); }
  HWY_INLINE auto column(std::int64_t t) const { return hn::Set(Whole<D>(), static_cast<Winner<T>>(columns[t].voxel)); }
  HWY_INLINE auto weight(std::int64_t t) const { return hn::Set(d, columns[t].weight); }
  HWY_INLINE auto unless_filler(std::int64_t /*t*/, hn::Vec<D> value) const { return value; }
  // What tap t reads from the row that starts at x.
  template <class Tag, class Element>
  HWY_INLINE auto read(Tag tag, const Element* x, std::int64_t t) const {
    return hn::LoadU(tag, x + columns[t].voxel * channels + c);
  }

  std::span<const VoxelTap<T>> columns;
  std::int64_t channels;
  std::int64_t w;
  std::int64_t c;
};

// The same for a vector of neighbouring output voxels of one channel. Each lane reads its own taps.
template <class D>
struct VoxelLanes {
  using T = hn::TFromD<D>;
  static constexpr D d = {};

  HWY_INLINE std::int64_t taps() const { return table.taps; }
  HWY_INLINE auto output_column() const { return hn::Iota(Whole<D>(), static_cast<Winner<T>>(w)); }
  HWY_INLINE auto column(std::int64_t t) const { return hn::LoadU(Whole<D>(), table.columns + t * width + w); }
  HWY_INLINE auto weight(std::int64_t t) const { return hn::LoadU(d, table.weights + t * width + w); }
  HWY_INLINE auto unless_filler(std::int64_t t, hn::Vec<D> value) const {
    return hn::IfThenZeroElse(weight(t) == hn::Zero(d), value);
  }
  // Gathering is slow, most of all on AMD's cores. The taps usually lie in two vectors of the row, which start at `low`
  // and `high`, so those are shuffled instead.
  template <class Tag, class Element>
  HWY_INLINE auto read(Tag tag, const Element* x, std::int64_t t) const {
    constexpr Winner<T> count = hn::MaxLanes(d);
    if constexpr (count >= 8) {
      constexpr Whole<D> whole;
      if (const Winner<T> low = table.lows[t * width + w]; low >= 0) {
        const Winner<T> high = std::min(low + count, table.inputs - count);
        const auto from = [&](Winner<T> first) HWY_ATTR {
          const auto places = (column(t) - hn::Set(whole, first)) & hn::Set(whole, count - 1);
          return hn::TableLookupLanes(hn::LoadU(tag, x + first), hn::IndicesFromVec(tag, places));
        };
        return hn::IfThenElse(hn::RebindMask(tag, column(t) < hn::Set(whole, high)), from(low), from(high));
      }
    }
    return hn::GatherIndex(tag, x, column(t));
  }

  TapTable<T> table;
  std::int64_t width;
  std::int64_t w;
};

// Covers a row of one channel with the widest vectors that fit. The last overlaps the one before it, since a tail of
// narrow ones would have to gather.
template <class D, class T, class Body>
HWY_INLINE void for_each_of_voxels(D d, const WindowRow<T>& row, const Body& body) {
  constexpr std::int64_t count = hn::MaxLanes(D());
  const std::int64_t width = std::ssize(row.columns);
  if constexpr (count > 1) {
    if (width < count) return for_each_of_voxels(hn::CappedTag<T, (count > 4 ? count / 2 : 1)>(), row, body);
  }
  for (std::int64_t next = 0; next < width; next += count) {
    const std::int64_t w = std::min(next, width - count);
    body(d, VoxelLanes<D>{row.table, width, w}, w);
  }
}

// Calls `body(tag, lanes, i)` for each vector of the row, which starts at its element i.
template <class T, class Body>
HWY_INLINE void for_each_in_row(const WindowRow<T>& row, const Body& body) {
  if (row.channels == 1) return for_each_of_voxels(hn::ScalableTag<T>(), row, body);
  for (std::int64_t w = 0; w < std::ssize(row.columns); ++w) {
    const auto columns = row.columns[w];
    for_each_vector<T>(row.channels, [&](auto d, std::int64_t c) HWY_ATTR {
      body(d, ChannelLanes<decltype(d)>{columns, row.channels, w, c}, w * row.channels + c);
    });
  }
}

template <class T>
HWY_FLATTEN void blend_rows(const WindowRow<T>& row, const T* x, std::int64_t width, std::int64_t pitch, T* y) {
  const std::int64_t together = pitch == row.channels ? width : 1;
  for (std::int64_t w = 0; w < width; w += together, x += pitch, y += row.channels) {
    for_each_vector<T>(together * row.channels, [&](auto d, std::int64_t i) HWY_ATTR {
      auto sum = hn::Zero(d);
      for (const VoxelTap<T>& line : row.rows) {
        sum = hn::MulAdd(hn::LoadU(d, x + line.voxel * pitch + i), hn::Set(d, line.weight), sum);
      }
      hn::StoreU(sum, d, y + i);
    });
  }
}

template <class T>
HWY_FLATTEN void blend_columns(const WindowRow<T>& row, const T* x, T* y) {
  for_each_in_row(row, [&](auto d, const auto& at, std::int64_t i) HWY_ATTR {
    auto sum = hn::Zero(d);
    for (std::int64_t t = 0; t < at.taps(); ++t)
      sum = hn::MulAdd(at.unless_filler(t, at.read(d, x, t)), at.weight(t), sum);
    hn::StoreU(sum, d, y + i);
  });
}

template <class T>
HWY_FLATTEN void largest_of_rows(const WindowRow<T>& row, const T* x, std::int64_t length, T* y) {
  for_each_vector<T>(length, [&](auto d, std::int64_t i) HWY_ATTR {
    auto best = hn::Set(d, -std::numeric_limits<T>::infinity());
    for (const VoxelTap<T>& line : row.rows) best = maximum(hn::LoadU(d, x + line.voxel * row.channels + i), best);
    hn::StoreU(best, d, y + i);
  });
}

template <class T>
HWY_FLATTEN void maxima(const WindowRow<T>& row, const T* x, T* y, Winner<T>* winners) {
  for_each_in_row(row, [&](auto d, const auto& at, std::int64_t i) HWY_ATTR {
    const Whole<decltype(d)> whole;
    auto best = hn::Set(d, -std::numeric_limits<T>::infinity());
    auto winner = hn::Set(whole, static_cast<Winner<T>>(row.rows[0].voxel)) + at.column(0);
    for (const VoxelTap<T>& line : row.rows) {
      const auto start = hn::Set(whole, static_cast<Winner<T>>(line.voxel));
      for (std::int64_t t = 0; t < at.taps(); ++t) {
        const auto value = at.read(d, x + line.voxel * row.channels, t);
        const auto wins = hn::Or(value > best, hn::IsNaN(value));
        best = hn::IfThenElse(wins, value, best);
        winner = hn::IfThenElse(hn::RebindMask(whole, wins), start + at.column(t), winner);
      }
    }
    hn::StoreU(best, d, y + i);
    if (winners != nullptr) hn::StoreU(winner, whole, winners + i);
  });
}

template <class T>
HWY_FLATTEN void maxima_grad(const WindowRow<T>& row, const T* dy, const Winner<T>* winners, std::int64_t first,
                             T* dx) {
  for_each_in_row(row, [&](auto d, const auto& at, std::int64_t i) HWY_ATTR {
    const Whole<decltype(d)> whole;
    const auto here = hn::Set(whole, static_cast<Winner<T>>(first)) + at.output_column();
    auto sum = hn::Zero(d);
    for (const VoxelTap<T>& line : row.rows) {
      const std::int64_t start = line.voxel * row.channels;
      for (std::int64_t t = 0; t < at.taps(); ++t) {
        const auto won = hn::RebindMask(d, at.read(whole, winners + start, t) == here);
        sum += at.unless_filler(t, hn::IfThenElseZero(won, at.read(d, dy + start, t)));
      }
    }
    hn::StoreU(sum, d, dx + i);
  });
}

template <class T>
constexpr WindowLoops<T> loops_of = {lanes<T>,           blend_rows<T>, blend_columns<T>,
                                     largest_of_rows<T>, maxima<T>,     maxima_grad<T>};

}  // namespace
}  // namespace voxgrad::kernels::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

VOXGRAD_EXPORT_LOOPS(WindowLoops, window_loops)
