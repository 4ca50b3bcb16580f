// Slicing, padding, and picking or placing elements by index.
#include <algorithm>
#include <voxgrad/arithmetic.hpp>
#include <voxgrad/compare.hpp>
#include <voxgrad/indexing.hpp>
#include <voxgrad/rearrange.hpp>
#include <voxgrad/reduce.hpp>

#include "checks.hpp"
#include "layout.hpp"
#include "memory_limit.hpp"
#include "operators/fused.hpp"

namespace voxgrad::onnx_bridge {
namespace {

Tensor slice_backwards(const Tensor& x, std::int64_t axis, std::int64_t start, std::int64_t end, std::int64_t step) {
  const std::int64_t size = x.size(axis);
  if (size == 0) return x;
  start = std::clamp<std::int64_t>(start < 0 ? start + size : start, 0, size - 1);
  end = std::clamp<std::int64_t>(end < 0 ? end + size : end, -1, size - 1);
  return flip(x.slice(axis, end + 1, start + 1), axis).slice(axis, 0, INT64_MAX, -step);
}

Tensor sliced(const Inputs& in) {
  const Shape starts = in.integers(1);
  const Shape ends = in.integers(2);
  const Shape axes = axes_in(in.has(3) ? in.integers(3) : logical_order(std::ssize(starts)), in[0].dim());
  const Shape steps = in.has(4) ? in.integers(4) : Shape(starts.size(), 1);
  if (ends.size() != starts.size() || axes.size() != starts.size() || steps.size() != starts.size()) {
    fail("starts {}, ends {}, axes {} and steps {} must be equally long", to_string(starts), to_string(ends),
         to_string(axes), to_string(steps));
  }
  Tensor y = in[0];
  for (std::size_t i = 0; i < axes.size(); ++i) {
    y = steps[i] < 0 ? slice_backwards(y, axes[i], starts[i], ends[i], steps[i])
                     : y.slice(axes[i], starts[i], ends[i], steps[i]);
  }
  return y;
}

// Pads one axis from its own elements, by any amounts: a reflection or a circle may go round several times.
Tensor pad_by_index(const Tensor& x, std::int64_t axis, std::int64_t front, std::int64_t back, PadMode mode) {
  const std::int64_t size = x.size(axis);
  if (size == 0) fail("axis {} of {} has no elements to pad with", axis, to_string(x.shape()));
  MemoryLimit::check(16 * static_cast<double>(front + size + back));
  const std::int64_t period = mode == PadMode::Circular ? size : std::max<std::int64_t>(2 * size - 2, 1);
  Shape sources;
  for (std::int64_t position = -front; position < size + back; ++position) {
    const std::int64_t phase = (position % period + period) % period;
    sources.push_back(mode == PadMode::Replicate ? std::clamp<std::int64_t>(position, 0, size - 1)
                      : phase < size             ? phase
                                                 : period - phase);
  }
  return index_select(x, axis, tensor(sources));
}

Function build_pad(NodeReader& node) {
  const std::string name = node.choice("mode", {"constant", "reflect", "edge", "wrap"});
  const PadMode mode = name == "constant"  ? PadMode::Constant
                       : name == "reflect" ? PadMode::Reflect
                       : name == "edge"    ? PadMode::Replicate
                                           : PadMode::Circular;
  return [mode](const Inputs& in) { return padded(in, mode); };
}

// Keeps what lies on and above diagonal number k of each matrix, or on and below it.
Function build_triangle(NodeReader& node) {
  return [is_upper = node.flag("upper", true)](const Inputs& in) {
    const Tensor& x = in[0];
    const Tensor diagonals = arange(x.size(-1)) - arange(x.size(-2)).unsqueeze(1);
    const std::int64_t k = in.has(1) ? in.integer(1) : 0;
    return where(is_upper ? diagonals >= k : diagonals <= k, x, 0).to(x.dtype());
  };
}

// A negative index counts from the end.
Tensor from_front(const Tensor& index, std::int64_t size) {
  check_dtype("the indices", "their dtype", index, DType::Int32);
  return where(index < 0, index + size, index);
}

Function build_gather(NodeReader& node) {
  return [given = node.integer("axis", 0)](const Inputs& in) {
    const Tensor& x = in[0];
    const std::int64_t axis = axis_in(given, x.dim());
    if (in[1].dim() == 0) return x.select(axis, in.integer(1));
    Shape shape = x.shape();
    shape.insert(shape.erase(shape.begin() + axis), in[1].shape().begin(), in[1].shape().end());
    return index_select(x, axis, flatten(from_front(in[1], x.size(axis)))).reshape(shape);
  };
}

Function build_gather_elements(NodeReader& node) {
  return [axis = node.integer("axis", 0)](const Inputs& in) {
    return gather(in[0], axis, from_front(in[1], in[0].size(axis)));
  };
}

// The ND operators take x as a table. An index (..., K) names rows: it runs over the K axes after `batch_axes`, which x
// and the index share, and a row is all that lies behind those.
struct Rows {
  Rows(const Tensor& x, const Tensor& index, std::int64_t batch_axes) {
    const bool fits = batch_axes >= 0 && batch_axes < index.dim() && batch_axes + index.size(-1) <= x.dim() &&
                      std::equal(x.shape().begin(), x.shape().begin() + batch_axes, index.shape().begin());
    if (!fits) fail("indices {} do not fit data {}", to_string(index.shape()), to_string(x.shape()));
    const std::int64_t end = batch_axes + index.size(-1);
    table = x.reshape({count_between(x, 0, end), count_between(x, end, x.dim())});
    MemoryLimit::check(16 * static_cast<double>(table.size(0)));

    shape.assign(index.shape().begin(), index.shape().end() - 1);
    Shape batch = shape;
    std::fill(batch.begin() + batch_axes, batch.end(), 1);
    MemoryLimit::check(16 * static_cast<double>(count_elements(shape)));
    numbers = arange(count_elements(batch)).reshape(batch).expand(shape);
    for (std::int64_t axis = batch_axes; axis < end; ++axis) {
      const Tensor place = from_front(index.select(-1, axis - batch_axes), x.size(axis));
      if (sum((place < 0) | (place >= x.size(axis))).item() > 0) {
        fail("an index is not on axis {} of {}", axis, to_string(x.shape()));
      }
      numbers = numbers * x.size(axis) + place;
    }
    numbers = flatten(numbers);
    shape.insert(shape.end(), x.shape().begin() + end, x.shape().end());
  }

  Tensor table;
  Tensor numbers;
  Shape shape;  ///< of the rows that are named, as the operators give or take them
};

Function build_gather_nd(NodeReader& node) {
  return [batch_axes = node.integer("batch_dims", 0)](const Inputs& in) {
    const Rows rows(in[0], in[1], batch_axes);
    return index_select(rows.table, 0, rows.numbers).reshape(rows.shape);
  };
}

// (rank, count): the position of each element that is not zero. The values decide its shape, as a setting would.
Tensor nonzero_positions(const Tensor& x) {
  const std::vector<std::uint8_t> marks = (x != 0).to(DType::UInt8).to_vector<std::uint8_t>();
  const std::int64_t count = std::ranges::count(marks, 1);
  Tensor positions = zeros({x.dim(), count}, DType::Int32);
  auto* next = positions.data<std::int32_t>();
  for (std::int64_t axis = 0; axis < x.dim(); ++axis) {
    const std::int64_t step = count_between(x, axis + 1, x.dim());
    for (std::int64_t i = 0; i < x.numel(); ++i) {
      if (marks[i] != 0) *next++ = static_cast<std::int32_t>(i / step % x.size(axis));
    }
  }
  return positions;
}

// Puts each row of `updates` in the place of the row of `table` that `numbers` gives, or adds it to that row.
Tensor scatter_rows(const Tensor& table, const Tensor& numbers, const Tensor& updates, bool adds) {
  if (adds) return scatter_add(table, 0, numbers.unsqueeze(1).expand(updates.shape()), updates);
  Shape sources = logical_order(table.size(0));
  std::int64_t next = table.size(0);
  for (const std::int32_t row : numbers.to_vector<std::int32_t>()) sources.at(row) = next++;
  return index_select(cat({table, updates}), 0, tensor(sources));
}

Function build_scatter_nd(NodeReader& node) {
  return [adds = node.choice("reduction", {"none", "add"}) == "add"](const Inputs& in) {
    const Rows rows(in[0], in[1], 0);
    check_shape("the updates", "their shape", in[2], rows.shape);
    const Tensor updates = in[2].reshape({rows.numbers.numel(), rows.table.size(1)});
    return scatter_rows(rows.table, rows.numbers, updates, adds).reshape(in[0].shape());
  };
}

// Each element is a row of its own.
Function build_scatter_elements(NodeReader& node) {
  const bool adds = node.choice("reduction", {"none", "add"}) == "add";
  return [adds, axis = node.integer("axis", 0)](const Inputs& in) {
    const Tensor& x = in[0];
    const Tensor index = from_front(in[1], x.size(axis));
    check_shape("the updates", "their shape", in[2], index.shape());
    if (adds) return scatter_add(x, axis, index, in[2]);
    MemoryLimit::check(16 * static_cast<double>(x.numel()));
    const Tensor numbers = flatten(gather(arange(x.numel()).reshape(x.shape()), axis, index));
    return scatter_rows(flatten(x), numbers, flatten(in[2]), /*adds=*/false).reshape(x.shape());
  };
}

}  // namespace

// `pads` has the fronts of all axes, and then their backs. Negative ones crop, before anything is padded.
Tensor padded(const Inputs& in, PadMode mode) {
  Tensor y = in[0];
  const Shape axes = axes_in(in.has(3) ? in.integers(3) : logical_order(y.dim()), y.dim());
  const Shape pads = in.integers(1);
  if (pads.size() != 2 * axes.size()) fail("{} axes need two pads each, but got {}", axes.size(), to_string(pads));
  Shape amounts(2 * y.dim());  // for `pad`, which starts at the last axis
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const std::int64_t axis = axes[i];
    std::int64_t& front = amounts[2 * (y.dim() - 1 - axis)] = pads[i];
    std::int64_t& back = amounts[2 * (y.dim() - 1 - axis) + 1] = pads[i + axes.size()];
    if (mode == PadMode::Constant) continue;
    if (front < 0) y = y.slice(axis, -std::exchange(front, 0), INT64_MAX);
    if (back < 0) y = y.slice(axis, 0, std::exchange(back, 0));
    const bool is_usual = axis >= y.dim() - 3 && std::max(front, back) < std::min<std::int64_t>(y.size(axis), 1 << 16);
    if (!is_usual && front + back > 0) y = pad_by_index(y, axis, std::exchange(front, 0), std::exchange(back, 0), mode);
  }
  while (!amounts.empty() && amounts.end()[-1] == 0 && amounts.end()[-2] == 0) amounts.resize(amounts.size() - 2);
  if (amounts.empty()) return y;
  return pad(y, amounts, {.mode = mode, .value = mode == PadMode::Constant && in.has(2) ? in[2].item() : 0});
}

std::vector<Operator> indexing_operators() {
  return {{"Gather", "XX", build_gather},
          {"GatherElements", "XX", build_gather_elements},
          {"GatherND", "XX", build_gather_nd},
          {"NonZero", "S", plain<nonzero_positions>},
          {"Pad", "XSss", build_pad},
          {"ScatterElements", "XXX", build_scatter_elements},
          {"ScatterND", "XXX", build_scatter_nd},
          {"Slice", "XSSss", plain<sliced>},
          {"Trilu", "Xs", build_triangle}};
}

}  // namespace voxgrad::onnx_bridge
