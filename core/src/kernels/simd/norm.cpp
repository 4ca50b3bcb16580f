#include "norm.hpp"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/norm.cpp"
#include <hwy/foreach_target.h>

#include "vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace voxgrad::kernels::simd::HWY_NAMESPACE {
namespace {

// Calls `body(tag, i, j)` for each vector: i counts within the block, and j within the period.
template <class T, class Body>
HWY_INLINE void for_each_in_periods(const NormBlock<T>& block, std::int64_t streams, const Body& body) {
  for_each_in_streams(block.count, block.period, streams, [&](std::int64_t start, std::int64_t length) HWY_ATTR {
    for_each_vector<T>(length, [&](auto d, std::int64_t j) HWY_ATTR { body(d, start + j, j); });
  });
}

// Calls `body(tag, i, j, g, u)` for each vector.
template <class T, class Body>
HWY_INLINE void for_each_gradient(const NormBlock<T>& block, std::int64_t streams, const Body& body) {
  const T slope = block.slope;
  if (block.x_is_output) {
    const T inverse_slope = 1 / slope;
    for_each_in_periods(block, streams, [&](auto d, std::int64_t i, std::int64_t j) HWY_ATTR {
      const auto y = hn::LoadU(d, block.x + i);
      const auto dy = hn::LoadU(d, block.dy + i);
      const auto above = y > hn::Zero(d);
      const auto z = hn::IfThenElse(above, y, y * hn::Set(d, inverse_slope));
      body(d, i, j, hn::IfThenElse(above, dy, dy * hn::Set(d, slope)), z - hn::LoadU(d, block.centre + j));
    });
    return;
  }
  for_each_in_periods(block, streams, [&](auto d, std::int64_t i, std::int64_t j) HWY_ATTR {
    const auto u = hn::LoadU(d, block.x + i) - hn::LoadU(d, block.centre + j);
    const auto z = hn::MulAdd(u, hn::LoadU(d, block.scale + j), hn::LoadU(d, block.shift + j));
    const auto dy = hn::LoadU(d, block.dy + i);
    body(d, i, j, hn::IfThenElse(z > hn::Zero(d), dy, dy * hn::Set(d, slope)), u);
  });
}

// first_sum += a, second_sum += a * b
template <class T, class D, class V>
HWY_INLINE void add_to_sums(const NormBlock<T>& block, D d, std::int64_t j, V a, V b) {
  hn::StoreU(a + hn::LoadU(d, block.first_sum + j), d, block.first_sum + j);
  hn::StoreU(hn::MulAdd(a, b, hn::LoadU(d, block.second_sum + j)), d, block.second_sum + j);
}

// Each loop is flattened so that the block's pointers stay in registers: a vector store may alias anything in memory.

template <class T>
HWY_FLATTEN void add_moments(const NormBlock<T> block) {
  for_each_in_periods(block, streams_of_a_sum, [&](auto d, std::int64_t i, std::int64_t j) HWY_ATTR {
    const auto u = hn::LoadU(d, block.x + i) - hn::LoadU(d, block.centre + j);
    add_to_sums(block, d, j, u, u);
  });
}

template <class T, bool HasOther>
HWY_FLATTEN void output(const NormBlock<T> block) {
  for_each_in_periods(block, fastest_streams(), [&](auto d, std::int64_t i, std::int64_t j) HWY_ATTR {
    const auto z_of = [&](const T* x, const auto& terms) HWY_ATTR {
      const auto u = hn::LoadU(d, x + i) - hn::LoadU(d, terms.centre + j);
      return hn::MulAdd(u, hn::LoadU(d, terms.scale + j), hn::LoadU(d, terms.shift + j));
    };
    auto z = z_of(block.x, block);
    if constexpr (HasOther) z += z_of(block.dy, block.other);
    hn::StoreU(leaky_relu(z, hn::Set(d, block.slope)), d, block.out + i);
  });
}

template <class T>
HWY_FLATTEN void add_grad_sums(const NormBlock<T> block) {
  for_each_gradient(block, streams_of_a_sum, [&](auto d, std::int64_t /*i*/, std::int64_t j, auto g, auto u) HWY_ATTR {
    add_to_sums(block, d, j, g, u);
  });
}

template <class T>
HWY_FLATTEN void input_grad(const NormBlock<T> block) {
  for_each_gradient(block, fastest_streams(), [&](auto d, std::int64_t i, std::int64_t j, auto g, auto u) HWY_ATTR {
    const auto through_statistics = hn::MulAdd(u, hn::LoadU(d, block.u_factor + j), hn::LoadU(d, block.constant + j));
    hn::StoreU(hn::MulAdd(g, hn::LoadU(d, block.g_factor + j), through_statistics), d, block.out + i);
  });
}

template <class T>
constexpr NormLoops<T> loops_of = {add_moments<T>, output<T, false>, output<T, true>, add_grad_sums<T>, input_grad<T>};

}  // namespace
}  // namespace voxgrad::kernels::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

VOXGRAD_EXPORT_LOOPS(NormLoops, norm_loops)
