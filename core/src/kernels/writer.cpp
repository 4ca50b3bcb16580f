#include "writer.hpp"

#include <hwy/cache_control.h>

#include <algorithm>
#include <utility>

#include "kernels/dispatch.hpp"
#include "kernels/half.hpp"
#include "simd/rows.hpp"

namespace voxgrad::kernels {
namespace {

/// With its inputs, a result of this size overflows the L3 cache that a core can count on.
constexpr std::int64_t fewest_streamed_bytes = 16 << 20;

}  // namespace

Result::Result(const Tensor& tensor, std::span<const Walk> read)
    : first(with_any_type(tensor.dtype(), [&]<class T>() -> void* { return elements_to_write<T>(tensor); })),
      dtype(tensor.dtype()),
      is_streamed((dtype == DType::Float32 || dtype == DType::Float64) &&
                  tensor.numel() * size_of(dtype) >= fewest_streamed_bytes &&
                  std::ranges::count(read, first, &Walk::first) == 0) {}

template <class T>
Writer<T>::~Writer() {
  if (result_.is_streamed) hwy::FlushStream();  // other threads may not see streamed stores until then
}

template <class T>
T* Writer<T>::scratch_for(std::int64_t count) {
  if (count > capacity_) scratch_ = allocate_scratch<T>(capacity_ = count);
  return scratch_.get();
}

template <class T>
void Writer<T>::store(std::int64_t begin, std::int64_t count) const {
  const T* const block = scratch_.get();
  if (result_.dtype == DType::Bool) {
    std::transform(block, block + count, static_cast<bool*>(result_.first) + begin, [](T value) { return value != 0; });
  } else if (result_.is_streamed) {
    simd::row_loops_of<T>().stream(block, count, static_cast<T*>(result_.first) + begin);
  } else if (result_.dtype == dtype_of<T>()) {
    std::copy_n(block, count, static_cast<T*>(result_.first) + begin);
  } else if constexpr (std::is_same_v<T, float>) {
    narrow(result_.dtype, block, static_cast<std::uint16_t*>(result_.first) + begin, {count});
  }
}

template class Writer<float>;
template class Writer<double>;

}  // namespace voxgrad::kernels
