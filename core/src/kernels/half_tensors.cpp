#include "kernels/half_tensors.hpp"

#include <array>

#include "kernels/copy.hpp"
#include "kernels/half.hpp"
#include "kernels/runs.hpp"
#include "layout.hpp"

namespace voxgrad::kernels {
namespace {

const std::uint16_t* bits_of(const Tensor& x) {
  return x.dtype() == DType::Float16 ? reinterpret_cast<const std::uint16_t*>(elements_of<Float16>(x))
                                     : reinterpret_cast<const std::uint16_t*>(elements_of<BFloat16>(x));
}

// Calls `body(offsets, rows)` for all elements of two tensors. In `rows`, the first tensor's steps are the half ones.
template <class Body>
void for_each_rows(const Runs<2>& runs, const Body& body) {
  parallel_for(runs.tasks(), [&](std::int64_t task) {
    runs.for_each_stack_in(task, [&](const Runs<2>::Offsets& at, std::int64_t count, std::int64_t length) {
      body(at, HalfRows{length, count, runs.stack_steps()[0], runs.stack_steps()[1], runs.steps()[0], runs.steps()[1]});
    });
  });
}

// x in another dtype. Elements that x repeats by broadcasting are converted once.
Tensor converted(const Tensor& x, DType dtype) {
  Shape distinct = x.shape();
  for (std::size_t axis = 0; axis < distinct.size(); ++axis) {
    if (x.strides()[axis] == 0 && distinct[axis] > 1) distinct[axis] = 1;
  }
  const Tensor y = empty_in_order(distinct, memory_order(x), dtype);
  copy(y, as_strided(x, distinct, x.strides()));
  return broadcast_view("copy", y, x.shape());
}

}  // namespace

std::uint16_t* half_data(const Tensor& tensor) {
  return is_half(tensor.dtype()) ? elements_to_write<std::uint16_t>(tensor) : nullptr;
}

void copy_half(const Tensor& destination, const Tensor& source) {
  if (source.numel() == 0) return;
  const DType to_type = destination.dtype();
  const DType from_type = source.dtype();
  const bool is_one_value = source.numel() > 1 && std::ranges::count(source.strides(), 0) == source.dim();
  if (to_type == from_type) {
    std::uint16_t* const to = half_data(destination);
    const std::uint16_t* const from = bits_of(source);
    const Runs<2> runs({destination, source});
    runs.for_each([&, step = runs.steps()](const Runs<2>::Offsets& at, std::int64_t length) {
      for (std::int64_t i = 0; i < length; ++i) to[at[0] + i * step[0]] = from[at[1] + i * step[1]];
    });
  } else if (is_one_value) {
    copy(destination, converted(source, to_type));
  } else if (from_type == DType::Float32) {
    std::uint16_t* const to = half_data(destination);
    const auto* const from = elements_of<float>(source);
    for_each_rows(Runs<2>({destination, source}), [&](const Runs<2>::Offsets& at, const HalfRows& rows) {
      narrow(to_type, from + at[1], to + at[0], rows);
    });
  } else if (to_type == DType::Float32) {
    const std::uint16_t* const from = bits_of(source);
    auto* const to = elements_to_write<float>(destination);
    for_each_rows(Runs<2>({source, destination}), [&](const Runs<2>::Offsets& at, const HalfRows& rows) {
      widen(from_type, from + at[0], to + at[1], rows);
    });
  } else {  // by way of float32, as in PyTorch
    copy(destination, converted(source, DType::Float32));
  }
}

void add_half_into(const Tensor& destination, const Tensor& source) {
  constexpr std::int64_t block = 1024;
  const DType dtype = destination.dtype();
  std::uint16_t* const sums = half_data(destination);
  const std::uint16_t* const parts = bits_of(source);
  const Runs<2> runs({destination, source});
  const std::int64_t part_step = runs.steps()[1];
  const std::int64_t part_row_step = runs.stack_steps()[1];
  for_each_rows(runs, [&](const Runs<2>::Offsets& at, const HalfRows& all) {
    std::array<float, block> sum;
    std::array<float, block> part;
    const std::int64_t rows_per_block = std::max<std::int64_t>(block / all.length, 1);
    for (std::int64_t r = 0; r < all.count; r += rows_per_block) {
      for (std::int64_t i = 0; i < all.length; i += block) {
        const std::int64_t length = std::min(block, all.length - i);
        const std::int64_t count = std::min(rows_per_block, all.count - r);
        const HalfRows sum_rows = {length, count, all.half_row_step, length, all.half_step};
        std::uint16_t* const place = sums + at[0] + r * all.half_row_step + i * all.half_step;
        widen(dtype, place, sum.data(), sum_rows);
        widen(dtype, parts + at[1] + r * part_row_step + i * part_step, part.data(),
              {length, count, part_row_step, length, part_step});
        for (std::int64_t k = 0; k < length * count; ++k) sum[k] += part[k];
        narrow(dtype, sum.data(), place, sum_rows);
      }
    }
  });
}

Tensor widened(const Tensor& x) { return x.defined() && is_half(x.dtype()) ? converted(x, DType::Float32) : x; }

}  // namespace voxgrad::kernels
