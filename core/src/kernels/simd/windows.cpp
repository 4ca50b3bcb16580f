#include "windows.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/windows.cpp"
#include <hwy/foreach_target.h>

#include "vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace voxgrad::kernels::simd::HWY_NAMESPACE {
namespace {

// Calls `body(tag, columns, w, c)` for each vector of channels of each voxel in the row.
template <class T, class Body>
HWY_INLINE void for_each_in_row(const WindowRow<T>& row, const Body& body) {
  for (std::int64_t w = 0; w < std::ssize(row.columns); ++w) {
    const auto columns = row.columns[w];
    for_each_vector<T>(row.channels, [&](auto d, std::int64_t c) HWY_ATTR { body(d, columns, w, c); });
  }
}

template <class D, class T>
HWY_INLINE hn::Vec<D> weighted_sum(D d, std::span<const VoxelTap<T>> taps, const T* x, std::int64_t channels) {
  auto sum = hn::Zero(d);
  for (const VoxelTap<T>& tap : taps)
    sum = hn::MulAdd(hn::LoadU(d, x + tap.voxel * channels), hn::Set(d, tap.weight), sum);
  return sum;
}

template <class T>
HWY_FLATTEN void blend_rows(const WindowRow<T> row, const T* x, std::int64_t length, T* y) {
  for_each_vector<T>(length, [&](auto d, std::int64_t i)
                                 HWY_ATTR { hn::StoreU(weighted_sum(d, row.rows, x + i, row.channels), d, y + i); });
}

template <class T>
HWY_FLATTEN void blend_columns(const WindowRow<T> row, const T* x, T* y) {
  for_each_in_row(row, [&](auto d, auto columns, std::int64_t w, std::int64_t c) HWY_ATTR {
    hn::StoreU(weighted_sum(d, columns, x + c, row.channels), d, y + w * row.channels + c);
  });
}

template <class T>
HWY_FLATTEN void maxima(const WindowRow<T> row, const T* x, T* y, Winner<T>* winners) {
  for_each_in_row(row, [&](auto d, auto columns, std::int64_t w, std::int64_t c) HWY_ATTR {
    const hn::RebindToUnsigned<decltype(d)> whole;
    auto best = hn::Set(d, -std::numeric_limits<T>::infinity());
    auto winner = hn::Set(whole, static_cast<Winner<T>>(row.rows[0].voxel + columns[0].voxel));
    for (const VoxelTap<T>& line : row.rows) {
      for (const VoxelTap<T>& column : columns) {
        const std::int64_t voxel = line.voxel + column.voxel;
        const auto value = hn::LoadU(d, x + voxel * row.channels + c);
        const auto wins = hn::Or(value > best, hn::IsNaN(value));
        best = hn::IfThenElse(wins, value, best);
        winner = hn::IfThenElse(hn::RebindMask(whole, wins), hn::Set(whole, static_cast<Winner<T>>(voxel)), winner);
      }
    }
    hn::StoreU(best, d, y + w * row.channels + c);
    if (winners != nullptr) hn::StoreU(winner, whole, winners + w * row.channels + c);
  });
}

template <class T>
HWY_FLATTEN void maxima_grad(const WindowRow<T> row, const T* dy, const Winner<T>* winners, std::int64_t first, T* dx) {
  for_each_in_row(row, [&](auto d, auto columns, std::int64_t w, std::int64_t c) HWY_ATTR {
    const hn::RebindToUnsigned<decltype(d)> whole;
    const auto here = hn::Set(whole, static_cast<Winner<T>>(first + w));
    auto sum = hn::Zero(d);
    for (const VoxelTap<T>& line : row.rows) {
      for (const VoxelTap<T>& column : columns) {
        const std::int64_t i = (line.voxel + column.voxel) * row.channels + c;
        sum += hn::IfThenElseZero(hn::RebindMask(d, hn::LoadU(whole, winners + i) == here), hn::LoadU(d, dy + i));
      }
    }
    hn::StoreU(sum, d, dx + w * row.channels + c);
  });
}

template <class T>
constexpr WindowLoops<T> loops_of = {blend_rows<T>, blend_columns<T>, maxima<T>, maxima_grad<T>};

}  // namespace
}  // namespace voxgrad::kernels::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

VOXGRAD_EXPORT_LOOPS(WindowLoops, window_loops)
