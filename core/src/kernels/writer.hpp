// The counterpart of reader.hpp: filling a dense tensor block by block, whatever its dtype.
#pragma once
#include <cstdint>
#include <span>
#include <voxgrad/tensor.hpp>

#include "reader.hpp"

namespace voxgrad::kernels {

/// A dense tensor that is about to be written in full. It must outlive this.
struct Result {
  /// `read` are the inputs that it may overwrite.
  explicit Result(const Tensor& tensor, std::span<const Walk> read = {});

  void* first;
  DType dtype;
  /// An ordinary store first loads its cache line. For a result that is too large to stay in the cache that is wasted,
  /// so it is streamed to memory instead, unless its lines have just been read.
  bool is_streamed;
};

/// One task's way into a result of `T`, of a half type or of Bool. `T` is float or double.
template <class T>
class Writer {
 public:
  explicit Writer(const Result& result) : result_(result) {}
  Writer(const Writer&) = delete;
  ~Writer();

  /// Calls `compute(y)` to get elements [begin, begin + count). It may write up to `room` elements from y on.
  template <class Compute>
  void write(std::int64_t begin, std::int64_t count, std::int64_t room, const Compute& compute) {
    const bool in_place = result_.dtype == dtype_of<T>() && !result_.is_streamed && room == count;
    compute(in_place ? static_cast<T*>(result_.first) + begin : scratch_for(room));
    if (!in_place) store(begin, count);
  }

  template <class Compute>
  void write(std::int64_t begin, std::int64_t count, const Compute& compute) {
    write(begin, count, count, compute);
  }

 private:
  T* scratch_for(std::int64_t count);
  void store(std::int64_t begin, std::int64_t count) const;

  const Result& result_;
  Scratch<T> scratch_;
  std::int64_t capacity_ = 0;
};

}  // namespace voxgrad::kernels
