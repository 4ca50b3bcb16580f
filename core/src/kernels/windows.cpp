#include "kernels/windows.hpp"

#include <bit>

#include "kernels/copy.hpp"
#include "kernels/dispatch.hpp"
#include "layout.hpp"
#include "reader.hpp"
#include "runs.hpp"
#include "simd/windows.hpp"

namespace voxgrad::kernels {
namespace {

Tensor empty_output(const Tensor& x, const Windows& windows, const Shape& order) {
  Shape shape = {x.size(0), x.size(1)};
  for (const AxisWindows& axis : windows) shape.push_back(std::ssize(axis.taps));
  return empty_in_order(shape, order, x.dtype());
}

template <class T>
simd::WindowLoops<T> loops() {
  return std::get<simd::WindowLoops<T>>(simd::window_loops());
}

// The output as rows along W. A contiguous tensor counts as N * C volumes of one channel.
template <class T>
class OutputRows {
 public:
  using Taps = typename simd::WindowRow<T>::Taps;

  OutputRows(const Tensor& y, const Windows& windows, const Shape& order)
      : windows_(windows), channels_(order.back() == 1 ? y.size(1) : 1), elements_(y.numel()) {
    for (const std::vector<Tap>& taps : windows[2].taps) {
      std::vector<simd::VoxelTap<T>>& own = column_taps_.emplace_back();
      for (const Tap& tap : taps) own.push_back({tap.input, static_cast<T>(tap.weight)});
    }
    columns_.assign(column_taps_.begin(), column_taps_.end());
    if (channels_ == 1 && elements_ > 0) tabulate_columns();
  }

  std::int64_t input_row_length() const { return windows_[2].input_size * channels_; }

  // Calls `body(row, first, scratch)` for each row. `first` is the number of its first voxel in the whole output, and
  // `scratch` has room for one input row.
  template <class Body>
  void for_each(const Body& body) const {
    if (elements_ == 0) return;
    const std::int64_t plane = std::ssize(windows_[1].taps);
    const std::int64_t volume = std::ssize(windows_[0].taps) * plane;
    const std::int64_t count = elements_ / channels_ / std::ssize(columns_);
    const auto rows_read = std::max<std::int64_t>(1, windows_[0].input_size * windows_[1].input_size / volume);
    const std::int64_t row_work = std::max(rows_read * input_row_length(), elements_ / count);
    const std::int64_t per_task = divide_up(task_size(count * row_work), row_work);

    parallel_for(divide_up(count, per_task), [&](std::int64_t task) {
      const auto scratch = allocate_scratch<T>(input_row_length());
      std::vector<simd::VoxelTap<T>> rows;
      simd::WindowRow<T> row = {{}, columns_, table_, channels_};
      const std::int64_t end = std::min(count, (task + 1) * per_task);
      for (std::int64_t r = task * per_task; r < end;) {
        const std::vector<Tap>& along_d = windows_[0].taps[r % volume / plane];
        const std::int64_t first_slice = r / volume * windows_[0].input_size;
        for (std::int64_t y = r % plane; y < plane && r < end; ++y, ++r) {
          rows.resize(along_d.size() * windows_[1].taps[y].size());
          auto next = rows.begin();
          for (const Tap& d : along_d) {
            for (const Tap& h : windows_[1].taps[y]) {
              next->voxel = ((first_slice + d.input) * windows_[1].input_size + h.input) * windows_[2].input_size;
              next++->weight = static_cast<T>(d.weight * h.weight);
            }
          }
          row.rows = rows;
          body(row, r * std::ssize(columns_), scratch.get());
        }
      }
    });
  }

 private:
  void tabulate_columns() {
    for (const Taps& taps : columns_) table_.taps = std::max<std::int64_t>(table_.taps, std::ssize(taps));
    for (std::int64_t t = 0; t < table_.taps; ++t) {
      for (const Taps& taps : columns_) {
        const simd::VoxelTap<T> filler = {taps.empty() ? 0 : taps.back().voxel, 0};
        const simd::VoxelTap<T> tap = t < std::ssize(taps) ? taps[t] : filler;
        table_columns_.push_back(static_cast<simd::Winner<T>>(tap.voxel));
        table_weights_.push_back(tap.weight);
      }
    }
    table_.inputs = static_cast<simd::Winner<T>>(windows_[2].input_size);
    const auto lanes = std::min<simd::Winner<T>>(loops<T>().lanes, std::bit_floor(columns_.size()));
    for (auto first = table_columns_.begin(); table_columns_.end() - first >= lanes; ++first) {
      const auto [least, most] = std::minmax_element(first, first + lanes);
      table_lows_.push_back(*most - *least < 2 * lanes ? std::min(*least, table_.inputs - lanes) : -1);
    }
    table_.lows = table_lows_.data();
    table_.columns = table_columns_.data();
    table_.weights = table_weights_.data();
  }

  const Windows& windows_;
  std::int64_t channels_;
  std::int64_t elements_;
  std::vector<std::vector<simd::VoxelTap<T>>> column_taps_;
  std::vector<Taps> columns_;
  std::vector<simd::Winner<T>> table_columns_;
  std::vector<T> table_weights_;
  std::vector<simd::Winner<T>> table_lows_;
  simd::TapTable<T> table_;
};

// Whether x is some of the channels of a channels-last volume, as the gradient of one part of a `cat` is.
bool is_slice_of_channels(const Tensor& x) {
  const Shape& step = x.strides();
  bool is_even = x.size(1) >= simd::max_lanes && step[1] == 1 && step[4] != x.size(1);
  for (std::int64_t expected = step[4]; const std::int64_t axis : {4, 3, 2, 0}) {
    is_even &= x.size(axis) == 1 || step[axis] == expected;
    expected *= x.size(axis);
  }
  return is_even && x.size(4) > 1;
}

// Blends whole input rows into one, and then that row's voxels: a + b multiplications for each output, not a * b.
template <class T>
void blend(const Tensor& x, const Windows& windows, const Shape& order, Tensor y) {
  const bool is_slice = order.back() == 1 && is_slice_of_channels(x);
  const Tensor readable = is_slice ? x : dense_in(x, order, x.dtype());
  const T* const input = elements_of<T>(readable);
  T* const output = elements_to_write<T>(y);
  const simd::WindowLoops<T> loop = loops<T>();
  OutputRows<T>(y, windows, order).for_each([&](const simd::WindowRow<T>& row, std::int64_t first, T* scratch) {
    const bool is_one_row = row.rows.size() == 1 && row.rows[0].weight == 1 && !is_slice;
    if (!is_one_row) loop.blend_rows(row, input, x.size(4), is_slice ? x.strides()[4] : row.channels, scratch);
    loop.blend_columns(row, is_one_row ? input + row.rows[0].voxel * row.channels : scratch,
                       output + first * row.channels);
  });
}

}  // namespace

Windows transposed(const Windows& windows) {
  Windows back;
  for (std::size_t axis = 0; axis < windows.size(); ++axis) {
    const auto& [input_size, taps] = windows[axis];
    back[axis] = {std::ssize(taps), std::vector<std::vector<Tap>>(input_size)};
    for (std::int64_t output = 0; output < std::ssize(taps); ++output) {
      for (const Tap& tap : taps[output]) back[axis].taps[tap.input].push_back({output, tap.weight});
    }
  }
  return back;
}

Tensor blend_windows(const Tensor& x, const Windows& windows, const Shape& order, const Tensor& into) {
  Tensor y = into.defined() ? into : empty_output(x, windows, order);
  with_float_type(x.dtype(), [&]<class T>() { blend<T>(x, windows, order, y); });
  return y;
}

WindowMaxima window_maxima(const Tensor& x, const Windows& windows, const Shape& order, bool wants_winners,
                           const Tensor& into) {
  Tensor y = into.defined() ? into : empty_output(x, windows, order);
  Tensor winners = wants_winners ? empty({y.numel(), size_of(y.dtype())}, DType::UInt8) : Tensor();
  const Tensor dense = dense_in(x, order, x.dtype());
  with_float_type(x.dtype(), [&]<class T>() {
    const T* const input = elements_of<T>(dense);
    T* const output = elements_to_write<T>(y);
    auto* const places =
        wants_winners ? reinterpret_cast<simd::Winner<T>*>(elements_to_write<std::uint8_t>(winners)) : nullptr;
    const simd::WindowLoops<T> loop = loops<T>();
    const OutputRows<T> rows(y, windows, order);
    rows.for_each([&](const simd::WindowRow<T>& row, std::int64_t first, T* scratch) {
      const std::int64_t offset = first * row.channels;
      if (wants_winners) return loop.maxima(row, input, output + offset, places + offset);
      // It is faster to take the maximum of whole rows first, but that forgets where each came from.
      loop.largest_of_rows(row, input, rows.input_row_length(), scratch);
      const simd::VoxelTap<T> only_row;
      loop.maxima({{&only_row, 1}, row.columns, row.table, row.channels}, scratch, output + offset, nullptr);
    });
  });
  return {y, winners};
}

// Each input voxel gathers from the windows that hold it. Scattering from the outputs would make threads collide.
Tensor window_maxima_grad(const Tensor& dy, const Tensor& winners, const Windows& windows, const Shape& order) {
  const Windows back = transposed(windows);
  Tensor dx = empty_output(dy, back, order);
  const Tensor dense = dense_in(dy, order, dy.dtype());
  with_float_type(dy.dtype(), [&]<class T>() {
    const T* const input = elements_of<T>(dense);
    T* const output = elements_to_write<T>(dx);
    const auto* const places = reinterpret_cast<const simd::Winner<T>*>(elements_of<std::uint8_t>(winners));
    const simd::WindowLoops<T> loop = loops<T>();
    OutputRows<T>(dx, back, order).for_each([&](const simd::WindowRow<T>& row, std::int64_t first, T* /*scratch*/) {
      loop.maxima_grad(row, input, places, first, output + first * row.channels);
    });
  });
  return dx;
}

Tensor pick_winners(const Tensor& x, const Tensor& winners, const Windows& windows, const Shape& order) {
  Tensor y = empty_output(x, windows, order);
  const Tensor dense = dense_in(x, order, x.dtype());
  const std::int64_t channels = order.back() == 1 ? x.size(1) : 1;
  const std::int64_t count = y.numel();
  with_float_type(x.dtype(), [&]<class T>() {
    const T* const input = elements_of<T>(dense);
    T* const output = elements_to_write<T>(y);
    const auto* const voxels =
        reinterpret_cast<const std::make_unsigned_t<simd::Winner<T>>*>(elements_of<std::uint8_t>(winners));
    parallel_for(divide_up(count, elements_per_task), [&](std::int64_t task) {
      for (std::int64_t i = task * elements_per_task; i < std::min(count, (task + 1) * elements_per_task); ++i) {
        output[i] = input[voxels[i] * channels + i % channels];
      }
    });
  });
  return y;
}

}  // namespace voxgrad::kernels
